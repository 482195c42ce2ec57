// Makes the Mandelbrot lesson's picture `view` into one that the reader can explore.
// Nothing is computed until the view changes.
/* global mandelbrotGestures, mandelbrotPainter */
"use strict";

(() => {
  const TARGET = { real: 0.36024045251238607, imag: -0.6413130565578543 };
  /** The lesson's views. The still shows the first, which is the program's default. */
  const PLACES = [
    { name: "Four spirals", ...TARGET, scale: 3.2e-6, steps: 3000 },
    { name: "The whole set", real: -0.65, imag: 0, scale: 3.8, steps: 1000 },
    { name: "Smooth colours", real: -0.7, imag: 0, scale: 3.4, steps: 100 },
    { name: "Where float gives out", ...TARGET, scale: 1.5e-6, steps: 3000 },
    { name: "A tiny copy", ...TARGET, scale: 1.8e-8, steps: 4450 },
    { name: "Seahorse valley", real: -0.7746806, imag: -0.1374168, scale: 1e-4, steps: 3000 },
  ];
  const STEPS = [100, 300, 1000, 3000, 4450, 10000, 30000, 100000];
  /** @type {Record<string, number>} */
  const SIGNIFICANT_BITS = { double: 53, float: 24 };
  /** What the program's options accept. */
  const FURTHEST = 4, WIDEST = 16, NARROWEST = 1e-12;
  const DEEPEST = 1e-14; // far enough to see `double` give out
  const CENTRE = { x: 0, y: 0 };

  const root = /** @type {HTMLElement} */ (document.querySelector("[data-picture=view]"));
  const still = /** @type {HTMLImageElement} */ (root.querySelector("img"));
  const frame = /** @type {HTMLElement} */ (root.querySelector(".litcuda-stage"));
  root.classList.add("mandelbrot");
  still.draggable = false;
  frame.tabIndex = 0;
  frame.setAttribute("role", "application"); // so that a screen reader passes the keys on
  frame.setAttribute("aria-label", "The Mandelbrot set");
  frame.setAttribute("aria-describedby", "mandelbrot-help");
  root.insertAdjacentHTML("beforeend", `
    <progress value="1" aria-label="Computing the picture"></progress>
    <div class="litcuda-controls" role="group" aria-label="View controls">
      <button type="button" name="in" aria-label="Zoom in">+</button>
      <button type="button" name="out" aria-label="Zoom out">&minus;</button>
      <select name="place" aria-label="Go to"><option value="" hidden>Go to&hellip;</select>
      <label>Steps <select name="steps"></select></label>
      <select name="type" aria-label="Number type"></select>
    </div>
    <p class="litcuda-note" id="mandelbrot-help">
      <span class="mandelbrot-mouse">Drag to move. Click to zoom in and Shift-click to zoom out, or
        hold Ctrl and scroll. From the keyboard: the arrows, + and &minus;.</span>
      <span class="mandelbrot-touch">Tap to zoom in. Move and pinch with two fingers.</span>
    </p>
    <div role="status">
      <p class="litcuda-note mandelbrot-magnification"></p>
      <p class="litcuda-note litcuda-notice"></p>
    </div>
    <div class="litcuda-wraps"><div class="highlight"><pre tabindex="0"></pre></div></div>`);
  const part = (/** @type {string} */ selector) =>
    /** @type {HTMLElement} */ (root.querySelector(selector));
  const [placeMenu, stepsMenu, typeMenu] = root.querySelectorAll("select");
  const progress = /** @type {HTMLProgressElement} */ (part("progress"));
  for (const { name } of PLACES) placeMenu.add(new Option(name));
  for (const steps of STEPS) stepsMenu.add(new Option(String(steps)));
  for (const type of Object.keys(SIGNIFICANT_BITS)) typeMenu.add(new Option(type));

  /** @type {View} */
  let view = { ...PLACES[0], width: 640, height: 360, type: "double" };

  const paint = mandelbrotPainter(still, view, {
    progress: share => {
      const rounded = Math.floor(50 * share) / 50; // each change costs a repaint
      if (rounded === progress.value) return;
      progress.value = rounded;
      frame.setAttribute("aria-busy", String(share < 1));
    },
    dark: anyEscape => describe(anyEscape
      ? "There is little to see here. Zoom out, and aim for a bright edge."
      : `Nothing here escapes in ${view.steps} steps. Zoom out, or take more.`),
    failed: () => describe("This browser could not compute the picture."),
  });

  /** Whether neighbouring pixels round to the same point. */
  function outOfDigits() {
    const exponent = Math.floor(Math.log2(Math.max(Math.abs(view.real), Math.abs(view.imag))));
    return view.scale / view.width < 2 ** (exponent + 1 - SIGNIFICANT_BITS[view.type]);
  }

  /** Unchanged text is left alone, or a screen reader would say it again.
   * @param {string} selector @param {string} text */
  function write(selector, text) {
    if (part(selector).textContent !== text) part(selector).textContent = text;
  }

  function describe(problem = "") {
    const { real, imag, scale, steps, type } = view;
    const place = PLACES.find(p => p.real === real && p.imag === imag && p.scale === scale);
    placeMenu.value = place ? place.name : "";
    stepsMenu.value = String(steps);
    typeMenu.value = type;
    const times = (PLACES[1].scale / scale).toLocaleString("en", { maximumSignificantDigits: 2 });
    const remark = type === "float" ? " The program always draws in double." : "";
    write(".mandelbrot-magnification", `Magnification ${times}.${remark}`);
    write(".litcuda-notice", [
      outOfDigits() && `Out of digits: a ${type} cannot tell neighbouring pixels apart here.`,
      scale < NARROWEST && `There is no command for this view: --scale stops at ${NARROWEST}.`,
      scale === DEEPEST && "The zoom ends here.",
      problem,
    ].filter(Boolean).join(" "));
    part(".litcuda-wraps").hidden = scale < NARROWEST;
    const options = Object.entries({ real, imag, scale, steps }).map(([name, value]) => {
      const option = document.createElement("span"); // which is not broken between lines
      const tiny = value !== 0 && Math.abs(value) < 1e-3;
      option.textContent = `--${name} ${tiny ? value.toExponential() : value}`;
      return option;
    });
    part("pre").textContent = "./mandelbrot --only-view";
    for (const option of options) part("pre").append(" ", option);
  }

  /** @param {Partial<View>} changes */
  function change(changes) {
    const next = { ...view, ...changes };
    if (JSON.stringify(next) === JSON.stringify(view)) return;
    view = next;
    describe();
    paint(view);
  }

  /** @param {number} value @param {number} least @param {number} most */
  const clamp = (value, least, most) => Math.max(least, Math.min(value, most));

  /** The view is rounded, by far less than a pixel, so that its command is short and yet exact.
   * @returns {Move} */
  function beginMove() {
    const before = view;
    return (magnify, from = CENTRE, to = CENTRE) => {
      const scale = clamp(Number((before.scale / magnify).toPrecision(4)), DEEPEST, WIDEST);
      const decimals = Math.ceil(5 - Math.log10(scale));
      const rounded = (/** @type {number} */ exact) =>
        Number(clamp(exact, -FURTHEST, FURTHEST).toFixed(decimals));
      const real = rounded(before.real + (from.x * before.scale - to.x * scale));
      const imag = rounded(before.imag - (from.y * before.scale - to.y * scale));
      change({ real, imag, scale });
    };
  }

  mandelbrotGestures(frame, beginMove);
  part("[name=in]").addEventListener("click", () => beginMove()(2));
  part("[name=out]").addEventListener("click", () => beginMove()(0.5));
  placeMenu.addEventListener("change", () => change(PLACES[placeMenu.selectedIndex - 1]));
  stepsMenu.addEventListener("change", () => change({ steps: Number(stepsMenu.value) }));
  typeMenu.addEventListener("change", () => change({ type: typeMenu.value }));
  describe();
})();
