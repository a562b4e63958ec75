// The body of a function. It lists what is too wide, too faint by WCAG's ratio, or without a name.

const faults = [];
const canvas = new OffscreenCanvas(1, 1).getContext("2d", { willReadFrequently: true });

/** Of the colours, painted one over the other. */
function luminance(colours) {
  for (const colour of ["white", ...colours]) {
    canvas.fillStyle = colour;
    canvas.fillRect(0, 0, 1, 1);
  }
  const linear = (byte) => byte <= 10 ? byte / 255 / 12.92 : ((byte / 255 + 0.055) / 1.055) ** 2.4;
  const [red, green, blue] = [...canvas.getImageData(0, 0, 1, 1).data].map(linear);
  return 0.2126 * red + 0.7152 * green + 0.0722 * blue;
}

const grounds = (element) =>
  element ? [...grounds(element.parentElement), getComputedStyle(element).backgroundColor] : [];

for (const element of document.querySelectorAll("html, dialog")) {
  if (element.scrollWidth > element.clientWidth) {
    faults.push(`${element.tagName} is ${element.scrollWidth} px wide`);
  }
}
for (const element of document.querySelectorAll("body *")) {
  if (!element.checkVisibility() || element.closest("[aria-disabled]")) continue;
  const name = element.textContent || element.ariaLabel || element.labels?.[0]?.textContent;
  if (element.matches("a, button, input, select, textarea") && !name) {
    faults.push(`no name: ${element.outerHTML}`);
  }
  if (![...element.childNodes].some((node) => node instanceof Text && node.data.trim())) continue;
  const ground = grounds(element);
  const pair = [luminance(ground), luminance([...ground, getComputedStyle(element).color])];
  const ratio = (Math.max(...pair) + 0.05) / (Math.min(...pair) + 0.05);
  if (ratio < 4.5) faults.push(`${ratio.toFixed(2)}:1 for ${name}`);
}
return faults;
