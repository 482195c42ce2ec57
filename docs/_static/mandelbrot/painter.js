// Keeps the picture up with the view. The last picture is moved into place at once, and workers
// then compute the new one, roughly at first.
/* exported mandelbrotPainter */
/* global mandelbrotWorker */
"use strict";

/**
 * @param {HTMLImageElement} still
 * @param {View} stillView
 * @param {{progress: (share: number) => void, dark: (anyEscape: boolean) => void,
 *   failed: () => void}} tell
 * @returns {(view: View) => void} shows a view
 */
const mandelbrotPainter = (still, stillView, tell) => {
  /** @typedef {{element: HTMLElement, view: View}} Layer */

  const POINTS_PER_PIXEL = [1 / 8, 1 / 2, 1, 3]; // along each side; the program takes 3
  const STEPS_PER_TASK = 2e7; // at most, so that a worker is soon free for a newer view
  const POINTS_PER_TASK = 2e4;

  /** @type {Worker[]} */
  let workers = [];
  /** @type {Layer[]} */
  let layers = [{ element: still, view: stillView }];
  let wanted = stillView;
  let painting = false;

  function startWorkers() {
    const code = new Blob([`"use strict"; (${mandelbrotWorker})();`], { type: "text/javascript" });
    const address = URL.createObjectURL(code);
    const length = Math.min(navigator.hardwareConcurrency || 2, 8);
    return Array.from({ length }, () => new Worker(address));
  }

  /** @param {Worker} worker @param {object} task @param {Transferable[]} given */
  const ask = (worker, task, given = []) => new Promise((resolve, reject) => {
    worker.onmessage = event => resolve(event.data);
    worker.onerror = reject;
    worker.postMessage(task, given);
  });

  /** @param {View} view @param {(share: number) => boolean} goOn */
  async function escapeTimes(view, goOn) {
    const times = new Float32Array(view.width * view.height);
    const points = Math.min(POINTS_PER_TASK, Math.ceil(STEPS_PER_TASK / view.steps));
    let next = 0;
    await Promise.all(workers.map(async worker => {
      while (next < times.length && goOn(next / times.length)) {
        const first = next;
        next = Math.min(first + points, times.length);
        times.set(await ask(worker, { view, first, end: next }), first);
      }
    }));
    return next === times.length ? times : null;
  }

  function placeLayers() {
    const pixel = (/** @type {Layer} */ { view }) => view.scale / view.width;
    const sharpestLast = [...layers].sort((a, b) => pixel(b) - pixel(a));
    sharpestLast.forEach(({ element, view }, index) => {
      const x = 100 * (view.real - wanted.real) / wanted.scale;
      const y = 100 * (wanted.imag - view.imag) / wanted.scale * wanted.width / wanted.height;
      const size = view.scale / wanted.scale;
      const tooFar = size > 500 || Math.hypot(x, y) > 100 * (size + 1);
      element.style.transform = tooFar ? "scale(0)" : `translate(${x}%, ${y}%) scale(${size})`;
      element.style.zIndex = String(index);
    });
  }

  /** While the new picture is rough, the last sharp one stays wherever it is the better.
   * @param {ImageData} image @param {View} view */
  function addLayer(image, view) {
    const canvas = document.createElement("canvas");
    canvas.width = image.width;
    canvas.height = image.height;
    /** @type {CanvasRenderingContext2D} */ (canvas.getContext("2d")).putImageData(image, 0, 0);
    layers[0].element.after(canvas);
    const kept = layers.filter(({ view: old }) => {
      const sameSums = old.steps === view.steps && old.type === view.type;
      return sameSums && view.width < wanted.width && old.width >= wanted.width;
    });
    for (const layer of layers) if (!kept.includes(layer)) layer.element.remove();
    layers = [...kept, { element: canvas, view }];
    placeLayers();
  }

  /** The first pass is always finished, so that a long drag has something to show.
   * @param {View} whole */
  async function paint(whole) {
    const work = POINTS_PER_PIXEL.reduce((sum, points) => sum + points ** 2, 0);
    let done = 0;
    for (const points of POINTS_PER_PIXEL) {
      const view = { ...whole, width: whole.width * points, height: whole.height * points };
      const times = await escapeTimes(view, share => {
        tell.progress((done + share * points ** 2) / work);
        return done === 0 || whole === wanted;
      });
      if (!times) return;
      const task = { view, times, samples: Math.ceil(points) };
      const { image, dark, anyEscape } = await ask(workers[0], task, [times.buffer]);
      addLayer(image, view);
      if (dark && points >= 1 && whole === wanted) tell.dark(anyEscape);
      done += points ** 2;
    }
  }

  async function catchUp() {
    painting = true;
    try {
      if (!workers.length) workers = startWorkers();
      for (let view; view !== wanted;) await paint(view = wanted);
    } catch (error) {
      for (const worker of workers.splice(0)) worker.terminate(); // the next view tries again
      tell.failed();
    }
    painting = false;
    tell.progress(1);
  }

  return view => {
    wanted = view;
    placeLayers();
    if (!painting) catchUp();
  };
};
