"use strict";
// Draws the memory curve of one result, and the time that a script takes across releases.

/** The size of a picture, and the edges of the plot within it. */
const CHART = { width: 620, height: 190, left: 62, right: 610, top: 16, bottom: 150 };
/** The memory axis spans at least so much, so that a level curve looks level. */
const LEAST_MEGABYTES = 50;
const WIDEST_BAR = 40;

/** Does what `el` does, for SVG. */
function svg(tag, attributes, ...children) {
  const node = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  return fill(node, ...children);
}

/** Returns the function that gives the y of a value, on an axis from `low` to `high`. */
function verticalScale(low, high) {
  const span = high - low || 1;
  return (value) => CHART.bottom - ((value - low) / span) * (CHART.bottom - CHART.top);
}

/** Returns a figure with the shapes, over lines at the bottom, middle and top of the axis. */
function chart({ caption, low, high, unit }, shapes) {
  const yOf = verticalScale(low, high);
  const levels = [low, (low + high) / 2, high].map((value) => {
    const y = yOf(value);
    const label = `${Number(value.toPrecision(3))}${unit}`;
    return [
      svg("line", { x1: CHART.left, x2: CHART.right, y1: y, y2: y }),
      svg("text", { x: CHART.left - 6, y: y + 4, "text-anchor": "end" }, label),
    ];
  });
  const viewBox = `0 0 ${CHART.width} ${CHART.height}`;
  const picture = svg("svg", { viewBox, role: "img", "aria-label": caption }, levels, shapes);
  return el("figure", { class: "chart" }, el("figcaption", {}, caption), picture);
}

/** Returns a curve for each pass of the script, side by side, or null if memory was not watched. */
function memoryChart({ measurement }) {
  const passes = measurement?.passes ?? [];
  if (!passes.length) return null;
  const readings = passes.flatMap((pass) => pass.megabytes ?? []);
  const low = Math.floor(Math.min(...readings) / 10) * 10;
  const high = Math.max(...readings, low + LEAST_MEGABYTES);
  const yOf = verticalScale(low, high);
  const passWidth = (CHART.right - CHART.left) / passes.length;

  const curves = passes.map(({ megabytes = [], seconds }, passIndex) => {
    const start = CHART.left + passWidth * passIndex;
    const step = passWidth / megabytes.length;
    const points = megabytes.map((value, index) => `${start + step * (index + 0.5)},${yOf(value)}`);
    const place = { x: start + passWidth / 2, y: CHART.bottom + 18, "text-anchor": "middle" };
    return [
      svg("polyline", { points: points.join(" ") }),
      svg("text", place, `pass ${passIndex + 1}, ${seconds.toFixed(1)} s`),
    ];
  });
  const caption = `Memory over ${passes.length} passes of the script in one process`;
  return chart({ caption, low, high, unit: " MB" }, curves);
}

/** Returns a chart for each target, mode and variant in which the script was timed. */
function timeCharts(details) {
  const resultsOf = new Map();
  for (const result of details.results) {
    if (result.script !== "repro" || !result.measurement?.ratio) continue;
    const [target] = result.place.split("/");
    const name = [target, result.mode, result.variant].filter(Boolean).join(", ");
    if (!resultsOf.has(name)) resultsOf.set(name, []);
    resultsOf.get(name).push(result);
  }
  return [...resultsOf].map(([name, results]) => timeChart(name, results));
}

/** Returns a bar for each result, oldest first. Each was timed in turns with the reference. */
function timeChart(name, results) {
  const high = Math.ceil(Math.max(2, ...results.map((result) => result.measurement.ratio)));
  const yOf = verticalScale(0, high);
  const slot = (CHART.right - CHART.left) / results.length;
  const width = Math.min(slot * 0.7, WIDEST_BAR);

  const bars = results.map(({ release, letter, measurement: { ratio } }, index) => {
    const centre = CHART.left + slot * (index + 0.5);
    const y = yOf(ratio);
    const bar = { x: centre - width / 2, y, width, height: CHART.bottom - y };
    const slanted = `translate(${centre + 4} ${CHART.bottom + 10}) rotate(-50)`;
    return [
      svg("rect", { class: STATES[letter].id, ...bar }, svg("title", {}, `${release}: ${ratio}x`)),
      svg("text", { transform: slanted, "text-anchor": "end" }, release),
    ];
  });
  const caption = `Time relative to ${results[0].measurement.reference} (${name})`;
  return chart({ caption, low: 0, high, unit: "x" }, bars);
}
