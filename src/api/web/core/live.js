// Keeps the server's answers fresh for as long as a view draws them. Small requests are repeated in
// place of an event stream, which would carry whole results and hold one of a browser's six
// connections for each tab.

import { get, Refusal } from "./request.js";
import { redraw } from "./screen.js";

export const BUSY_MS = 1000;
export const CALM_MS = 3000;
const RETRY_MS = 2000;
/** A slow answer is asked for less often: the wait is at least this many times what it took. */
const REST = 3;

/**
 * @template T
 * @typedef {object} Answer
 * @property {T} [data] The newest. It stays through an outage, and while another filter loads.
 * @property {Refusal} [refusal]
 */

/**
 * @typedef {object} Options
 * @property {number} [every] Milliseconds between requests. Without it, there is one.
 * @property {string} [version] The request is repeated when this changes.
 * @property {(path: string, signal: AbortSignal, before: any) => Promise<any>} [load]
 */

class Feed {
  /** @type {Answer<any>} */
  answer = {};
  /** @type {Options} */
  options = {};
  path = "";
  isDrawn = true;
  #timer = 0;
  #request = new AbortController();

  stop() {
    clearTimeout(this.#timer);
    this.#request.abort();
  }

  async ask() {
    this.stop();
    const { signal } = this.#request = new AbortController();
    const start = performance.now();
    let wait;
    try {
      const data = await (this.options.load ?? get)(this.path, signal, this.answer.data);
      if (signal.aborted) return;
      this.answer = { data };
      wait = this.options.every;
    } catch (error) {
      if (signal.aborted) return;
      if (error instanceof Refusal) this.answer = { refusal: error };
      wait = error instanceof Refusal && error.status < 500 ? this.options.every : RETRY_MS;
    }
    redraw();
    if (wait) {
      const rest = Math.min(REST * (performance.now() - start), 10 * wait);
      this.#timer = setTimeout(() => document.hidden || this.ask(), Math.max(wait, rest));
    }
  }
}

/** @type {Map<string, Feed>} */
const feeds = new Map();

/**
 * @param {string} name Stands for one thing on the screen, whatever its filters.
 * @param {string} path
 * @param {Options} options
 * @returns {Answer<any>}
 */
export function live(name, path, options = {}) {
  const feed = feeds.get(name) ?? new Feed();
  feeds.set(name, feed);
  const { every, version } = feed.options;
  const isNew = path !== feed.path || version !== options.version || every !== options.every;
  Object.assign(feed, { path, options, isDrawn: true });
  if (isNew) feed.ask();
  return feed.answer;
}

/** Ends the feeds that were not asked for since the last call. */
export function dropUndrawn() {
  for (const [name, feed] of feeds) {
    if (!feed.isDrawn) {
      feed.stop();
      feeds.delete(name);
    }
    feed.isDrawn = false;
  }
}

export function refresh() {
  for (const feed of feeds.values()) feed.ask();
}

document.addEventListener("visibilitychange", () => document.hidden || refresh());
