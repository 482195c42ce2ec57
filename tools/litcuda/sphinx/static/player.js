// Gives each `player` its controls. Nothing moves, and no frame is loaded, until one is used.
"use strict";

(() => {
  /**
   * @typedef {{count: number, first: number, fps: number, labels: string[], palettes: string[]}}
   *   Settings
   * @typedef {{frames: HTMLImageElement[], palettes: Record<string, number[]>}} Film
   */

  const reducedMotion = matchMedia("(prefers-reduced-motion: reduce)");

  /**
   * @template {keyof HTMLElementTagNameMap} Tag
   * @param {Element} parent
   * @param {Tag} tag
   * @param {Record<string, string>} attributes
   */
  function add(parent, tag, attributes = {}) {
    const element = parent.appendChild(document.createElement(tag));
    for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
    return element;
  }

  /** @param {string} source @returns {Promise<HTMLImageElement>} */
  function loadImage(source) {
    return new Promise((resolve, reject) => {
      const image = new Image();
      image.onload = () => resolve(image);
      image.onerror = reject;
      image.src = source;
    });
  }

  /** @param {string} address @returns {Promise<Film>} */
  async function loadFilm(address) {
    const { frames, palettes } = await new Promise((resolve, reject) => {
      const script = add(document.head, "script", { src: address });
      script.addEventListener("film", event => resolve(/** @type {CustomEvent} */ (event).detail));
      script.onload = script.onerror = reject; // a sound script has sent its film by then
    });
    return { frames: await Promise.all(frames.map(loadImage)), palettes };
  }

  /**
   * @param {HTMLCanvasElement} canvas
   * @param {HTMLImageElement} frame
   * @param {number[]} [palette] red, green and blue for each grey
   */
  function paint(canvas, frame, palette) {
    const context = /** @type {CanvasRenderingContext2D} */ (
      canvas.getContext("2d", { willReadFrequently: Boolean(palette) })
    );
    context.drawImage(frame, 0, 0);
    if (!palette) return;
    const pixels = context.getImageData(0, 0, canvas.width, canvas.height);
    for (let i = 0; i < pixels.data.length; i += 4) {
      const entry = 3 * pixels.data[i];
      for (let part = 0; part < 3; part++) pixels.data[i + part] = palette[entry + part];
    }
    context.putImageData(pixels, 0, 0);
  }

  /** @param {HTMLElement} root */
  function makePlayer(root) {
    /** @type {Settings} */
    const { count, first, fps, labels, palettes } = JSON.parse(String(root.dataset.settings));
    const still = /** @type {HTMLImageElement} */ (root.querySelector("img"));
    const address = /** @type {HTMLAnchorElement} */ (root.querySelector("[hidden] a")).href;
    const canvas = document.createElement("canvas");

    const controls = add(root, "div", {
      class: "litcuda-controls",
      role: "group",
      "aria-label": "Animation controls",
    });
    const button = add(controls, "button", { type: "button" });
    const slider = add(controls, "input", {
      type: "range",
      max: String(count - 1),
      value: String(first),
      "aria-label": "Frame",
    });
    const position = add(controls, "span", { class: "litcuda-position" });
    const menu = add(controls, "select", { "aria-label": "Palette" });
    for (const name of palettes) menu.add(new Option(name));
    if (!palettes.length) menu.remove();
    const problem = add(root, "p", { class: "litcuda-note", role: "status" });

    /** @type {Promise<Film> | undefined} */
    let film;
    let playing = false;
    let untouched = true;
    let timer = 0;

    async function replaceStill() {
      const loaded = await loadFilm(address);
      canvas.width = loaded.frames[0].width;
      canvas.height = loaded.frames[0].height;
      canvas.className = still.className;
      canvas.style.width = still.style.width || `${still.getAttribute("width") || canvas.width}px`;
      canvas.setAttribute("role", "img");
      canvas.setAttribute("aria-label", still.alt);
      still.replaceWith(canvas);
      return loaded;
    }

    function label() {
      const frame = slider.valueAsNumber;
      button.textContent = playing ? "Pause" : "Play";
      position.textContent = labels[frame] || `${frame + 1} / ${count}`;
      slider.setAttribute("aria-valuetext", labels[frame] || `${frame + 1} of ${count}`);
    }

    /** @param {Film} loaded */
    function draw(loaded) {
      paint(canvas, loaded.frames[slider.valueAsNumber], loaded.palettes[menu.value]);
      problem.textContent = "";
      clearTimeout(timer);
      if (playing) timer = setTimeout(advance, 1000 / fps);
    }

    function giveUp() {
      film = undefined; // so that the next use of a control tries again
      playing = false;
      problem.textContent = "The frames could not be loaded.";
      label();
    }

    function update() {
      label();
      film = film || replaceStill();
      film.then(draw, giveUp);
    }

    function advance() {
      const atEnd = slider.valueAsNumber === count - 1;
      if (atEnd && reducedMotion.matches) playing = false;
      else slider.valueAsNumber = atEnd ? 0 : slider.valueAsNumber + 1;
      update();
    }

    /** @param {boolean} play */
    function setPlaying(play) {
      if (play && (untouched || slider.valueAsNumber === count - 1)) slider.valueAsNumber = 0;
      playing = play;
      untouched = false;
      update();
    }

    button.addEventListener("click", () => setPlaying(!playing));
    slider.addEventListener("input", () => setPlaying(false));
    menu.addEventListener("change", update);
    new IntersectionObserver(entries => {
      if (playing && !entries[entries.length - 1].isIntersecting) setPlaying(false);
    }).observe(root);
    label();
  }

  for (const root of document.querySelectorAll(".litcuda-player")) {
    makePlayer(/** @type {HTMLElement} */ (root));
  }
})();
