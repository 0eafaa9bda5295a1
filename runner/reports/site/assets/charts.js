"use strict";
// The memory curve of one result, and time across releases.

const CHART = { width: 620, height: 190, left: 62, right: 610, top: 16, bottom: 150 };

function svg(tag, attributes, ...children) {
  const node = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  return fill(node, ...children);
}

/** `draw` is given the function that turns a value into a height. */
function chart(caption, [low, high], unit, draw) {
  const y = (value) => CHART.bottom - ((value - low) / (high - low || 1)) * (CHART.bottom - CHART.top);
  const levels = [low, (low + high) / 2, high].map((value) => [
    svg("line", { x1: CHART.left, x2: CHART.right, y1: y(value), y2: y(value) }),
    svg("text", { x: CHART.left - 6, y: y(value) + 4, "text-anchor": "end" }, `${+value.toPrecision(3)}${unit}`),
  ]);
  const picture = svg("svg", { viewBox: `0 0 ${CHART.width} ${CHART.height}`, role: "img", "aria-label": caption }, levels, draw(y));
  return el("figure", { class: "chart" }, el("figcaption", {}, caption), picture);
}

function memoryChart({ measurement }) {
  const passes = measurement?.passes ?? [];
  if (!passes.length) return null;
  const all = passes.flatMap((pass) => pass.megabytes ?? []);
  const low = Math.floor(Math.min(...all) / 10) * 10;
  const room = (CHART.right - CHART.left) / passes.length;
  // At least 50 MB high, so that a level curve looks level.
  return chart(`Memory over ${passes.length} passes of the script in one process`, [low, Math.max(...all, low + 50)], " MB", (y) =>
    passes.map(({ megabytes = [], seconds }, index) => {
      const start = CHART.left + room * index;
      const points = megabytes.map((value, span) => `${start + (room * (span + 0.5)) / megabytes.length},${y(value)}`);
      const label = `pass ${index + 1}, ${seconds.toFixed(1)} s`;
      return [svg("polyline", { points: points.join(" ") }), svg("text", { x: start + room / 2, y: CHART.bottom + 18, "text-anchor": "middle" }, label)];
    }),
  );
}

/** One chart for each place, mode and variant. Each bar was timed in turns with the reference, on one machine. */
function timeChart(details) {
  const series = new Map();
  for (const result of details.results.filter((one) => one.script === "repro" && one.measurement?.ratio)) {
    const name = [result.place.split("/")[0], result.mode, result.variant].filter(Boolean).join(", ");
    series.set(name, [...(series.get(name) ?? []), result]);
  }
  return [...series].map(([name, results]) => {
    results.sort((a, b) => releaseOf(a.release) - releaseOf(b.release));
    const room = (CHART.right - CHART.left) / results.length;
    const width = Math.min(room * 0.7, 40);
    const high = Math.ceil(Math.max(2, ...results.map((one) => one.measurement.ratio)));
    return chart(`Time relative to ${results[0].measurement.reference} (${name})`, [0, high], "x", (y) =>
      results.map(({ release, letter, measurement: { ratio } }, index) => {
        const x = CHART.left + room * (index + 0.5);
        const bar = { class: STATES[letter].id, x: x - width / 2, width, y: y(ratio), height: CHART.bottom - y(ratio) };
        const label = { transform: `translate(${x + 4} ${CHART.bottom + 10}) rotate(-50)`, "text-anchor": "end" };
        return [svg("rect", bar, svg("title", {}, `${release}: ${ratio}x`)), svg("text", label, release)];
      }),
    );
  });
}
