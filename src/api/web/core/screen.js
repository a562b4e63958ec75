// Decides when the page is drawn again.

/** A click lands on what was pressed, so nothing moves between the two. */
let isPressed = false;
let isDue = false;
let draw = () => {};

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

function drawIfDue() {
  if (!isDue || isPressed) return;
  isDue = false;
  draw();
}
