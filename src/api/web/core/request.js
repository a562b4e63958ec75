// Requests to the server, and what they tell of the link and the login. The login is a cookie that
// no script can read.

import { redraw } from "./screen.js";

const PATIENCE_MS = 30_000;
const GATEWAY_FAULTS = [502, 503, 504];

/** The server said no, in words for a person. */
export class Refusal extends Error {
  /** @param {number} status @param {string} message */
  constructor(status, message) {
    super(message);
    this.status = status;
  }
}

/** No answer came from the server itself. */
export class Outage extends Error {}

export const connection = {
  /** @type {{since: Date, cause: string} | null} */
  outage: null,
  needsLogin: false,
};

/** @param {string} path @param {AbortSignal} signal */
export function get(path, signal) {
  return send(path, { signal: AbortSignal.any([signal, AbortSignal.timeout(PATIENCE_MS)]) });
}

/** @param {string} path @param {object} fields */
export const post = (path, fields) => send(path, { method: "POST", body: JSON.stringify(fields) });

/** @param {string} jid @param {string} rest */
export const jobPath = (jid, rest) => `jobs/${encodeURIComponent(jid)}/${rest}`;

/** @param {string} path @param {RequestInit} options @returns {Promise<any>} */
async function send(path, options) {
  const headers = { "Content-Type": "application/json", "X-Requested-With": "rsalt" };
  let response, body;
  try {
    response = await fetch(path, { ...options, headers });
    body = GATEWAY_FAULTS.includes(response.status) ? undefined : await response.json();
  } catch (error) {
    if (error instanceof DOMException && error.name === "AbortError") throw error;
  }
  if (!response || body === undefined) {
    const cause = response && !response.ok
      ? `A proxy answers ${response.status} in place of the server.`
      : "The server does not answer.";
    connection.outage = { since: connection.outage?.since ?? new Date(), cause };
    redraw();
    throw new Outage(cause);
  }
  connection.outage = null;
  if (response.status === 401) connection.needsLogin = true;
  if (!response.ok) throw new Refusal(response.status, String(body?.return ?? response.statusText));
  return body;
}

/** What to tell of a failed request. @param {unknown} error */
export const reason = (error) => error instanceof Error ? error.message : String(error);
