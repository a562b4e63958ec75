// Line icons on a grid of 24. Each stands beside a word, or in a control that has a label.

import { h } from "../core/dom.js";

const RING = "M3 12a9 9 0 1 0 18 0a9 9 0 1 0-18 0";

const PATHS = {
  fleet: "M4 4h16v6H4zM4 14h16v6H4zM8 7h.01M8 17h.01",
  jobs: "M9 6h11M9 12h11M9 18h11M4 6h.5M4 12h.5M4 18h.5",
  plan: "M6 3h8l5 5v13H6zM9.5 14.5l2 2 4-4.5",
  change: "M12 4v10M7 9h10M7 20h10",
  play: "M7 4.5v15l12-7.5z",
  check: "M5 12.5l4.5 4.5L19 7.5",
  cross: "M6.5 6.5l11 11M17.5 6.5l-11 11",
  warning: "M12 4l9.5 16h-19zM12 10.5v4M12 17.3h.01",
  info: `${RING}M12 11v5M12 8h.01`,
  clock: `${RING}M12 7.5V12l3 2`,
  barred: `${RING}M6 6l12 12`,
  unknown: `${RING}M9.5 9.5a2.5 2.5 0 1 1 3.5 2.3c-.7.4-1 .8-1 1.5M12 16.5h.01`,
  unplugged: "M9 7H7a5 5 0 0 0 0 10h2M15 7h2a5 5 0 0 1 0 10h-2M14 3l-4 18",
  skip: "M5 6l7 6-7 6M13 6l7 6-7 6",
  drift: "M3 17h5l8-10h5M17.5 3.5L21 7l-3.5 3.5",
  spinner: "M12 3a9 9 0 1 1-9 9",
  pause: "M9 5v14M15 5v14",
  stop: "M6 6h12v12H6z",
  retry: "M20 12a8 8 0 1 1-3-6.2L20 8M20 3v5h-5",
  undo: "M8 4L3.5 8.5 8 13M4 8.5h10.5a5.5 5.5 0 0 1 0 11H10",
  collect: "M12 4v11M7 10l5 5 5-5M5 20h14",
  search: "M4 10.5a6.5 6.5 0 1 0 13 0a6.5 6.5 0 1 0-13 0M15.5 15.5L20 20",
  left: "M14.5 6l-6 6 6 6",
  right: "M9.5 6l6 6-6 6",
  terminal: "M5 7l5 5-5 5M13 18h6",
  theme: `${RING}M12 3v18M12 8h7.5M12 12h9M12 16h7.5`,
  leave: "M10 4H5v16h5M10 12h11M17 8l4 4-4 4",
};

/** @typedef {keyof typeof PATHS} Icon */

/** @param {Icon} name */
export function icon(name) {
  const properties = { class: name === "spinner" && name, viewBox: "0 0 24 24", "aria-hidden": "true" };
  return h("svg.icon", properties, h("path", { d: PATHS[name] }));
}
