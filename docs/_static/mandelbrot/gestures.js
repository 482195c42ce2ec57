// Turns the mouse, fingers, the wheel and keys into moves of a picture. The plain wheel and an
// upright swipe of one finger are left to scroll the page.
/* exported mandelbrotGestures */
"use strict";

/**
 * A place in the picture, measured from its centre in widths of it, with y downwards.
 * @typedef {{x: number, y: number}} Place
 * Magnifies the view as it was when the move began, and carries what was at `from` to `to`.
 * @typedef {(magnify: number, from?: Place, to?: Place) => void} Move
 */

/** @param {HTMLElement} frame @param {() => Move} beginMove */
const mandelbrotGestures = (frame, beginMove) => {
  const CLICK_PIXELS = 5; // a press that strays further is a drag
  /** @type {Record<string, Place>} */
  const ARROWS = {
    ArrowLeft: { x: -0.1, y: 0 },
    ArrowRight: { x: 0.1, y: 0 },
    ArrowUp: { x: 0, y: -0.1 },
    ArrowDown: { x: 0, y: 0.1 },
  };
  /** @type {Record<string, number>} */
  const ZOOMS = { "+": 2, "=": 2, "-": 0.5, "_": 0.5 };

  /** @type {Map<number, Place>} */
  const pointers = new Map();
  let start = { x: 0, y: 0, spread: 0 };
  let move = beginMove();
  let dragged = false;

  /** @param {MouseEvent} event */
  function placeOf({ clientX, clientY }) {
    const { left, top, width, height } = frame.getBoundingClientRect();
    return { x: (clientX - left - width / 2) / width, y: (clientY - top - height / 2) / width };
  }

  /** The middle of the first two pointers, and the distance between them. */
  function grip() {
    const [a, b = a] = pointers.values();
    return { x: (a.x + b.x) / 2, y: (a.y + b.y) / 2, spread: Math.hypot(a.x - b.x, a.y - b.y) };
  }

  function gripAfresh() {
    if (pointers.size) start = grip();
    move = beginMove();
  }

  frame.addEventListener("pointerdown", event => {
    if (event.button !== 0) return;
    frame.setPointerCapture(event.pointerId);
    pointers.set(event.pointerId, placeOf(event));
    dragged = pointers.size > 1;
    gripAfresh();
  });

  frame.addEventListener("pointermove", event => {
    if (!pointers.has(event.pointerId)) return;
    pointers.set(event.pointerId, placeOf(event));
    const now = grip(), across = Math.abs(now.x - start.x), down = Math.abs(now.y - start.y);
    const mayScroll = event.pointerType !== "mouse" && down > across;
    if (!mayScroll && Math.hypot(across, down) * frame.clientWidth > CLICK_PIXELS) dragged = true;
    if (dragged) move(start.spread ? now.spread / start.spread : 1, start, now);
  });

  frame.addEventListener("pointerup", event => {
    if (!pointers.delete(event.pointerId)) return;
    if (!dragged) move(event.shiftKey ? 0.5 : 2, start, start);
    gripAfresh();
  });

  frame.addEventListener("pointercancel", event => {
    pointers.delete(event.pointerId);
    gripAfresh();
  });

  frame.addEventListener("touchmove", event => {
    if (dragged && event.cancelable) event.preventDefault();
  }, { passive: false });

  frame.addEventListener("wheel", event => {
    if (!event.ctrlKey && !event.metaKey) return; // a pinch on a touchpad comes with ctrlKey
    event.preventDefault();
    const pixels = event.deltaY * (event.deltaMode === WheelEvent.DOM_DELTA_PIXEL ? 1 : 30);
    beginMove()(2 ** Math.max(-0.5, Math.min(-pixels / 60, 0.5)), placeOf(event), placeOf(event));
    gripAfresh();
  }, { passive: false });

  frame.addEventListener("keydown", event => {
    if (event.ctrlKey || event.metaKey || event.altKey) return;
    if (!(event.key in ARROWS || event.key in ZOOMS)) return;
    event.preventDefault();
    beginMove()(ZOOMS[event.key] || 1, ARROWS[event.key]);
    gripAfresh();
  });
};
