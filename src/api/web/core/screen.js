// Decides when the page is drawn again.

/** A click lands on what was pressed, so nothing moves between the two. */
let isPressed = false;
let isDue = false;
let draw = () => {};
/** @type {(() => void)[]} */
const followers = [];

/** @param {() => void} drawPage */
export function drawWith(drawPage) {
  draw = drawPage;
  addEventListener("pointerdown", (event) => {
    // The list of a `select` keeps the release to itself.
    isPressed = event.button === 0 && !(event.target instanceof HTMLSelectElement);
  });
  for (const name of ["pointerup", "pointercancel", "blur"]) {
    addEventListener(name, () => {
      isPressed = false;
      setTimeout(drawIfDue);
    });
  }
  redraw();
}

export function redraw() {
  isDue = true;
  setTimeout(drawIfDue);
}

/** For a link's click: runs `action` once the view that it leads to is drawn. @param {() => void} action */
export function afterFollowing(action) {
  setTimeout(() => {
    followers.push(action);
    redraw();
  });
}

function drawIfDue() {
  if (!isDue || isPressed) return;
  isDue = false;
  draw();
  for (const action of followers.splice(0)) action();
}
