// The arithmetic of examples/images/mandelbrot.cu, for a Web Worker.
// A page opened from disk cannot start a worker from a file, but it can from a function's text.
/* exported mandelbrotWorker */
"use strict";

/**
 * The lesson's `View`, and its template parameter.
 * @typedef {{real: number, imag: number, scale: number, width: number, height: number,
 *   steps: number, type: string}} View
 */

const mandelbrotWorker = () => {
  const HEAT = [[12, 10, 52], [88, 28, 128], [190, 54, 108], [246, 140, 58], [253, 246, 186]];

  let inFloat = false;
  const round = (/** @type {number} */ exact) => inFloat ? Math.fround(exact) : exact;

  /**
   * The lesson's `escape_time`, with one short cut that changes no answer: a z that comes back to
   * an earlier value is in a cycle, and will never escape.
   * @param {number} cReal @param {number} cImag @param {number} maxSteps
   */
  function escapeTime(cReal, cImag, maxSteps) {
    let real = 0, imag = 0, earlierReal = 0, earlierImag = 0;
    for (let steps = 0; steps < maxSteps; steps++) {
      const realSquared = round(real * real), imagSquared = round(imag * imag);
      const norm = round(realSquared + imagSquared);
      if (norm > 256 * 256) return steps - Math.log2(Math.log2(norm) / 16);
      imag = round(round(2 * real * imag) + cImag);
      real = round(round(realSquared - imagSquared) + cReal);
      if (real === earlierReal && imag === earlierImag) break;
      if (steps & (steps - 1)) continue; // remembers ever less often, to catch ever longer cycles
      earlierReal = real;
      earlierImag = imag;
    }
    return maxSteps;
  }

  /** The escape times of the pixels from `first` up to `end`, counted row by row.
   * @param {{view: View, first: number, end: number}} task */
  function count({ view, first, end }) {
    inFloat = view.type === "float";
    const pixel = view.scale / view.width;
    return new Float32Array(end - first).map((_, i) => {
      const column = (first + i) % view.width, row = Math.floor((first + i) / view.width);
      const cReal = view.real + (column + 0.5 - 0.5 * view.width) * pixel;
      const cImag = view.imag - (row + 0.5 - 0.5 * view.height) * pixel;
      return escapeTime(round(cReal), round(cImag), view.steps);
    });
  }

  /** `lc::heat_colour`, opaque.
   * @param {number} t from 0 to 1 */
  function heatColour(t) {
    const below = Math.min(Math.floor(4 * t), 3), beyond = 4 * t - below;
    const mixed = HEAT[below].map((part, c) => part + beyond * (HEAT[below + 1][c] - part));
    return [...mixed.map(Math.round), 255];
  }
  const COLOURS = Array.from({ length: 64 }, (_, level) => heatColour(level / 63));

  /** The lesson's `shaded`, in colour. Each pixel is the mean of `samples` x `samples` points.
   * @param {{view: View, times: Float32Array, samples: number}} task */
  function shade({ view, times, samples }) {
    let least = view.steps, total = 0, outside = 0;
    for (const time of times) {
      if (time >= view.steps) continue;
      least = Math.min(least, time);
      total += time;
      outside++;
    }
    const typical = total / Math.max(outside, 1) - least + 1;
    const image = new ImageData(view.width / samples, view.height / samples);
    const shades = new Float32Array(image.width * image.height);
    times.forEach((time, i) => {
      if (time >= view.steps) return;
      const column = Math.floor(i % view.width / samples);
      const row = Math.floor(i / view.width / samples);
      const brightness = 1 - Math.exp(-0.55 * (time - least) / typical);
      shades[row * image.width + column] += brightness / samples ** 2;
    });
    shades.forEach((mean, i) => image.data.set(COLOURS[Math.round(63 * mean)], 4 * i));
    const dark = shades.every(mean => mean < 0.02);
    return { image, dark, anyEscape: outside > 0 };
  }

  onmessage = ({ data: task }) => postMessage(task.times ? shade(task) : count(task));
};
