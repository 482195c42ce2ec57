// Redraws each `interactive-chart` with Chart.js, which is loaded when one first comes into view.
"use strict";

(() => {
  /**
   * @typedef {{label: string, colour: string, dashed: boolean, points: number[][]}} Line
   * @typedef {{x: string, y: string, log: string, lines: Line[]}} Settings
   */

  /** @type {Promise<any> | undefined} */
  let library;

  /** @param {string} address */
  function loadLibrary(address) {
    library = library || new Promise((resolve, reject) => {
      const script = document.head.appendChild(document.createElement("script"));
      script.onload = () => resolve(Reflect.get(window, "Chart"));
      script.onerror = reject;
      script.src = address;
    });
    return library;
  }

  /** @param {Settings} settings @param {string} ink the colour of the page's text */
  function configuration(settings, ink) {
    /** @param {"x" | "y"} name */
    const axis = name => ({
      type: settings.log.includes(name) ? "logarithmic" : "linear",
      bounds: name === "x" ? "data" : "ticks",
      title: { display: Boolean(settings[name]), text: settings[name], color: ink },
      ticks: { color: ink, includeBounds: false },
      grid: { color: "rgba(128, 128, 128, 0.2)" },
    });
    return {
      animation: false,
      aspectRatio: 1.6,
      interaction: { mode: "nearest", axis: "x", intersect: false },
      scales: { x: axis("x"), y: axis("y") },
      plugins: { legend: { display: false } }, // check boxes, unlike a canvas, take the keyboard
    };
  }

  /** @param {any} chart @param {Line[]} lines */
  function makeToggles(chart, lines) {
    const toggles = document.createElement("div");
    toggles.className = "litcuda-controls";
    lines.forEach((line, index) => {
      const box = document.createElement("input");
      box.type = "checkbox";
      box.checked = true;
      box.style.setProperty("accent-color", line.colour);
      box.addEventListener("change", () => {
        chart.setDatasetVisibility(index, box.checked);
        chart.update();
      });
      toggles.appendChild(document.createElement("label")).append(box, line.label);
    });
    return toggles;
  }

  /**
   * Lets the arrow keys do what hovering does.
   * @param {any} chart
   * @param {Settings} settings
   */
  function makeReadout(chart, { lines, x: xName }) {
    const readout = document.createElement("p");
    readout.className = "litcuda-note";
    readout.setAttribute("role", "status");
    readout.textContent = "Point at the chart for values, or focus it and use the arrow keys.";
    const xs = [...new Set(lines.flatMap(line => line.points.map(([x]) => x)))];
    xs.sort((a, b) => a - b);
    let at = -1;
    chart.canvas.addEventListener("keydown", (/** @type {KeyboardEvent} */ event) => {
      const wanted = { ArrowLeft: at - 1, ArrowRight: at + 1, Home: 0, End: xs.length }[event.key];
      if (wanted === undefined || event.altKey) return;
      event.preventDefault();
      at = Math.max(0, Math.min(wanted, xs.length - 1));
      const active = lines
        .map(line => line.points.findIndex(([x]) => x === xs[at]))
        .map((index, datasetIndex) => ({ datasetIndex, index }))
        .filter(({ datasetIndex, index }) => index >= 0 && chart.isDatasetVisible(datasetIndex));
      const values = active.map(({ datasetIndex: i, index }) =>
        `${lines[i].label} ${lines[i].points[index][1].toLocaleString()}`);
      readout.textContent = `${xName} ${xs[at].toLocaleString()}: ${values.join(", ")}`;
      chart.setActiveElements(active);
      chart.tooltip.setActiveElements(active, { x: 0, y: 0 });
      chart.update();
    });
    return readout;
  }

  /** @param {HTMLElement} root */
  async function makeChart(root) {
    const address = /** @type {HTMLAnchorElement} */ (root.querySelector("[hidden] a")).href;
    const Chart = await loadLibrary(address).catch(() => undefined);
    if (!Chart) return; // the static chart stays
    /** @type {Settings} */
    const settings = JSON.parse(String(root.dataset.settings));
    const still = /** @type {SVGElement} */ (root.querySelector("svg"));
    const canvas = Object.assign(document.createElement("canvas"), { tabIndex: 0 });
    canvas.setAttribute("role", "img");
    canvas.setAttribute("aria-label", String(still.getAttribute("aria-label")));
    still.replaceWith(canvas);

    const options = () => configuration(settings, getComputedStyle(root).color);
    const datasets = settings.lines.map(line => ({
      label: line.label,
      data: line.points.map(([x, y]) => ({ x, y })),
      borderColor: line.colour,
      backgroundColor: line.colour,
      borderDash: line.dashed ? [6, 4] : [],
      borderWidth: 1.8,
      pointRadius: line.points.length > 32 ? 0 : 2.5,
    }));
    const chart = new Chart(canvas, { type: "line", data: { datasets }, options: options() });
    root.append(makeToggles(chart, settings.lines), makeReadout(chart, settings));

    const followTheme = () => {
      chart.options = options();
      chart.update();
    };
    new MutationObserver(followTheme).observe(document.body, { attributeFilter: ["data-theme"] });
    matchMedia("(prefers-color-scheme: dark)").addEventListener("change", followTheme);
  }

  const watcher = new IntersectionObserver(entries => {
    for (const { target } of entries.filter(entry => entry.isIntersecting)) {
      watcher.unobserve(target);
      makeChart(/** @type {HTMLElement} */ (target));
    }
  });
  for (const root of document.querySelectorAll(".litcuda-interactive-chart")) watcher.observe(root);
})();
