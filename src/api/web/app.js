// The page of jobs. Text from hosts reaches the page only as text nodes, by way of `element`.

const OUTCOMES = ["failed", "no-return", "not-connected", "running", "waiting", "untouched", "ok"];
const REDRAW_MS = 150;
const RECONNECT_MS = 1000;

const byId = (id) => document.getElementById(id);
let view = new AbortController();
let job = null;

function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  for (const child of children.flat()) made.append(child);
  return made;
}

function show(name) {
  for (const id of ["login", "list", "job"]) byId(id).hidden = id !== name;
  byId("logout").hidden = name === "login";
}

function complain(message) {
  byId("problem").textContent = message;
  byId("problem").hidden = !message;
}

class Refused extends Error {}

async function request(path, { body, headers } = {}) {
  const response = await fetch(path, {
    method: body ? "POST" : "GET",
    body: body && JSON.stringify(body),
    headers: { "Content-Type": "application/json", "X-Auth-Token": sessionStorage.token ?? "", ...headers },
    signal: view.signal,
  });
  if (response.status === 401) show("login");
  if (!response.ok) throw new Refused((await response.json()).return);
  return response;
}

const ask = async (path, body) => (await request(path, { body })).json();

function guarded(action) {
  return async (event) => {
    complain("");
    try {
      await action(event);
    } catch (error) {
      if (error.name !== "AbortError") complain(error.message);
    }
  };
}

async function showList() {
  const jobs = Object.entries((await ask("jobs?count=200")).return[0]);
  jobs.sort(([left], [right]) => right.localeCompare(left));
  const row = ([jid, about]) => {
    const cells = [element("a", { href: `#${jid}` }, jid), about.Function, about.Target, about.User, about.StartTime.split(".")[0]];
    return element("tr", {}, cells.map((cell) => element("td", {}, cell)));
  };
  const none = element("tr", {}, element("td", { colSpan: 5 }, "No jobs yet."));
  byId("jobs").replaceChildren(...(jobs.length ? jobs.map(row) : [none]));
  show("list");
}

function take(shown, { tag, data }) {
  const kind = tag.split("/")[3];
  const host = shown.hosts.get(data.id);
  if (kind === "new") {
    shown.header = data;
    for (const id of data.minions) shown.hosts.set(id, { id, outcome: "waiting", note: "", states: new Map() });
  } else if (kind === "ret") {
    const counts = Object.entries(data.states).filter(([, count]) => count);
    const note = data.cause ?? counts.map(([name, count]) => `${count} ${name}`).join(", ");
    const outcome = data.cause === "untouched" ? "untouched" : data.outcome;
    Object.assign(host, { outcome, note, answer: data.return, details: data.details });
  } else if (host) {
    host.outcome = "running";
    if (data.state) host.note = `${data.state.number + 1}/${data.state.total} ${data.state.id}`;
    if (kind === "prog") host.states.set(data.state.number, { ...data.state, outcome: data.outcome, report: data.data.ret });
  }
  if (!shown.chosen && host?.outcome === "failed") shown.chosen = host;
  if (host && host === shown.chosen) shown.detailIsStale = true;
}

// Reads until the job ends, and takes up a broken stream where it stopped.
async function follow(shown) {
  const { signal } = view;
  const headers = {};
  while (!signal.aborted) {
    try {
      const response = await request(`jobs/${shown.jid}/events`, { headers });
      show("job");
      const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
      let rest = "";
      for (let piece = await reader.read(); !piece.done; piece = await reader.read()) {
        const lines = (rest + piece.value).split("\n");
        rest = lines.pop();
        for (const line of lines) {
          if (line.startsWith("id: ")) shown.coming = line.slice(4);
          if (!line.startsWith("data: ")) continue;
          headers["Last-Event-ID"] = shown.coming;
          take(shown, JSON.parse(line.slice(6)));
        }
        shown.redraw ??= setTimeout(() => draw(shown), REDRAW_MS);
      }
      // A stream also ends when its login does.
      await ask("./");
      return;
    } catch (error) {
      if (error instanceof Refused) throw error;
      await new Promise((wake) => setTimeout(wake, RECONNECT_MS));
    }
  }
}

function draw(shown) {
  shown.redraw = null;
  if (shown !== job || !shown.header) return;
  const { fun, arg, tgt, user } = shown.header;
  const hosts = [...shown.hosts.values()];
  byId("title").textContent = [fun, ...arg.filter((word) => typeof word === "string")].join(" ");
  byId("about").textContent = `Job ${shown.jid} on ${tgt}, by ${user}: ${shown.hasEnded ? "ended" : "running"}`;
  byId("cancel").disabled = shown.hasEnded;
  byId("retry").disabled = !shown.hasEnded || hosts.every((host) => host.outcome === "ok");

  const wanted = byId("filter").value.toLowerCase();
  const group = (outcome) => {
    const fits = (host) => host.outcome === outcome && (outcome === wanted || host.id.toLowerCase().includes(wanted));
    const tiles = hosts.filter(fits).map((host) => tile(shown, host));
    if (!tiles.length) return [];
    return [element("h2", {}, `${outcome} (${tiles.length})`), element("div", { className: `hosts ${outcome}` }, tiles)];
  };
  byId("grid").replaceChildren(...OUTCOMES.flatMap(group));
  if (shown.detailIsStale) byId("detail").replaceChildren(detail(shown.chosen));
  shown.detailIsStale = false;
}

function tile(shown, host) {
  const onclick = () => draw(Object.assign(shown, { chosen: host, detailIsStale: true }));
  const properties = { className: "host", ariaPressed: String(host === shown.chosen), onclick };
  return element("button", properties, host.id, element("small", {}, host.note));
}

const asText = (value) => (typeof value === "string" ? value : JSON.stringify(value, null, 2));

function detail(host) {
  const parts = [...host.states.values()].map(stateDetail);
  if (host.details) {
    parts.unshift(...host.details.map((text) => element("pre", {}, text)));
  } else if (host.answer !== undefined && (!parts.length || typeof host.answer === "string")) {
    parts.unshift(element("pre", {}, asText(host.answer)));
  }
  return element("div", {}, element("h2", {}, `${host.id}: ${host.outcome}`), parts);
}

function stateDetail({ id, function: name, outcome, report }) {
  const { diff, ...others } = report.changes ?? {};
  const tones = { "+": "added", "-": "removed" };
  const line = (text) => element("span", { className: tones[text[0]] ?? "" }, `${text}\n`);
  return element(
    "details",
    { className: outcome, open: outcome === "failed" || outcome === "changed" },
    element("summary", {}, `${id} · ${name} · ${outcome}`),
    element("pre", {}, asText(report.comment ?? "")),
    diff ? element("pre", {}, asText(diff).trimEnd().split("\n").map(line)) : [],
    Object.keys(others).length ? element("pre", {}, asText(others)) : [],
  );
}

async function showJob(jid) {
  const shown = { jid: encodeURIComponent(jid), hosts: new Map(), hasEnded: false };
  job = shown;
  for (const id of ["title", "about", "grid", "detail"]) byId(id).replaceChildren();
  await follow(shown);
  shown.hasEnded = true;
  draw(shown);
}

const route = guarded(async () => {
  view.abort();
  view = new AbortController();
  job = null;
  if (!sessionStorage.token) return show("login");
  await (location.hash.length > 1 ? showJob(location.hash.slice(1)) : showList());
});

byId("login").onsubmit = guarded(async (event) => {
  event.preventDefault();
  const fields = Object.fromEntries(new FormData(event.target));
  sessionStorage.token = (await ask("login", { ...fields, eauth: "file" })).return[0].token;
  event.target.reset();
  await route();
});
byId("logout").onclick = guarded(async () => {
  await ask("logout", {}).finally(() => sessionStorage.removeItem("token"));
  await route();
});
byId("filter").oninput = () => job && draw(job);
byId("cancel").onclick = guarded(() => ask(`jobs/${job.jid}/cancel`, {}));
byId("retry").onclick = guarded(async () => {
  const { jid, left_out: unknown } = await ask(`jobs/${job.jid}/retry`, {});
  if (jid) location.hash = jid;
  else complain(unknown.length ? `The job may still run on: ${unknown.join(", ")}` : "No host needs it again.");
});
addEventListener("hashchange", route);
route();
