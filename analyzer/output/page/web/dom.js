// Building the page. Text only ever becomes a text node, so nothing in it is markup.

/** @typedef {Node | string | null | undefined | false} Child */

/**
 * @param {string} spec a tag and its classes, as in "p.note"
 * @param {...Child} children
 */
export function el(spec, ...children) {
  const [tag, ...classes] = spec.split(".");
  const element = document.createElement(tag);
  element.classList.add(...classes);
  fill(element, ...children);
  return element;
}

/**
 * @param {Element} element
 * @param {...Child} children
 */
export function fill(element, ...children) {
  element.replaceChildren();
  for (const child of children) {
    // A long op or function may break after each of its scopes.
    const parts = typeof child === "string" ? child.split(/(?<=\w\/|\w::)/) : [child];
    parts.forEach((part, i) => {
      if (i > 0 && !element.matches("pre, .name, .facts")) {
        element.append(document.createElement("wbr"));
      }
      if (part) element.append(part);
    });
  }
}

/**
 * @param {string} id
 * @param {string} title
 * @param {Child} caption
 * @param {...Child} children
 */
export function section(id, title, caption, ...children) {
  const element = el("section", el("h2", title), caption && el("p.caption", caption), ...children);
  element.id = id;
  return element;
}

/**
 * @param {string} text
 * @param {() => void} action
 */
export function button(text, action) {
  const element = el("button", text);
  element.addEventListener("click", action);
  return element;
}

/**
 * @param {string} summary
 * @param {...Child} children
 */
export function folded(summary, ...children) {
  return el("details", el("summary", summary), ...children);
}

/**
 * An SVG that is drawn again whenever its width changes.
 * @param {string} label
 * @param {(svg: D3, width: number) => void} draw
 */
export function drawing(label, draw) {
  const svg = d3.create("svg").attr("role", "img").attr("aria-label", label);
  const element = el("div.drawing", svg.node());
  let width = 0;
  const redraw = () => {
    svg.selectAll("*").remove();
    if (width > 0) draw(svg.attr("width", width), width);
  };
  new ResizeObserver(() => {
    if (width === element.clientWidth) return;
    width = element.clientWidth;
    requestAnimationFrame(redraw);
  }).observe(element);
  return { element, svg, redraw };
}

/**
 * Makes a drawing take the focus, and act on keys.
 * @param {D3} svg
 * @param {Record<string, () => void>} actions by key
 */
export function onKeys(svg, actions) {
  svg.attr("tabindex", 0).attr("role", "application");
  svg.node().addEventListener("keydown", (/** @type {KeyboardEvent} */ event) => {
    if (!actions[event.key] || event.ctrlKey || event.metaKey || event.altKey) return;
    event.preventDefault();
    actions[event.key]();
  });
}

/** @param {...Child} children what a drawing says of its selection, also read aloud */
export function readout(...children) {
  const element = el("div.readout", ...children);
  element.setAttribute("aria-live", "polite");
  return element;
}
