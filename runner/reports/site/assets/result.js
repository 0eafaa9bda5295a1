"use strict";
// Draws one result in full: its reason, output, packages, files and commands.

/** The packages that are shown at once: Python, NumPy, Keras, TFP and TensorFlow itself. */
const MAIN_PACKAGES =
  /^(python|numpy|keras.*|tensorflow(-(cpu|gpu|macos|metal|probability))?|tfp?-(keras|nightly).*)$/;
const AXES = ["release", "place", "mode", "variant"];

function resultView(result, details) {
  const packages = details.packages[result.packages];
  const mainPackages = packages.filter(([name]) => MAIN_PACKAGES.test(name));
  return el(
    "section",
    { id: "result" },
    verdictView(result),
    resultFacts(result, mainPackages),
    memoryChart(result),
    outputViews(result, { openFirst: true }),
    packages.length > mainPackages.length &&
      disclosure(`All ${packages.length} packages`, packageList(packages)),
    workaroundView(result, details),
    commandViews(result, details),
  );
}

function stateName(result) {
  const { name } = STATES[result.letter];
  return result.letter === "f" ? `${name}, ${result.runsReproduced} of ${result.runs}` : name;
}

function verdictView(result) {
  const words = el("div", {}, el("b", {}, stateName(result)), el("p", {}, result.reason));
  return el("div", { class: "verdict" }, mark(result.letter), words);
}

function resultFacts(result, mainPackages) {
  const minute = result.finishedAt.slice(0, 16).replace("T", " ");
  const run = [result.backend, result.device, usage(result)].filter(Boolean).join(" · ");
  const files = [];
  if (result.dockerfile) files.push(el("a", { href: result.dockerfile }, "Dockerfile"));
  if (result.lock) files.push(el("a", { href: result.lock }, "Lock"));
  return factList([
    ["Cell", `${result.release} · ${result.place.replaceAll("/", " · ")} · ${result.mode}`],
    ["Variant", result.variant && el("code", {}, result.variant)],
    ["Finished", el("time", { datetime: result.finishedAt }, `${minute} UTC`)],
    ["Run", result.runs > 0 && run],
    ["Failure", result.failure && el("code", {}, result.failure)],
    ["Packages", mainPackages.length > 0 && packageList(mainPackages)],
    ["Files", files.length > 0 && files],
  ]);
}

/** Returns the time and memory that a run took, as far as they were recorded. */
function usage({ seconds, cpuSeconds, peakMegabytes }) {
  if (seconds === undefined) return "";
  if (!peakMegabytes) return `${seconds} s`;
  return `${seconds} s, ${cpuSeconds} s of CPU, ${peakMegabytes} MB at most`;
}

function packageList(packages) {
  const items = packages.map(([name, version]) => el("li", {}, `${name} `, el("b", {}, version)));
  return el("ul", { class: "packages" }, items);
}

function outputViews(result, { openFirst }) {
  const extent = result.truncated ? " (the end)" : "";
  const outputs = [
    ["Traceback", result.traceback],
    [`Output${extent}`, result.stdout],
    [`Standard error${extent}`, result.stderr],
  ];
  return outputs
    .filter(([, text]) => text)
    .map(([name, text], index) => disclosure(name, preformatted(text), openFirst && index === 0));
}

/** Returns what the workaround did in the result's cell, if it was run there. */
function workaroundView(result, details) {
  const workaround = details.results.find(
    (other) => other.script === "workaround" && AXES.every((axis) => other[axis] === result[axis]),
  );
  if (!workaround) return null;
  return disclosure(`The workaround here: ${workaround.holds ? "holds" : stateName(workaround)}`, [
    el("p", {}, workaround.reason),
    outputViews(workaround, { openFirst: false }),
  ]);
}

/** Returns the commands for the result's cell. The script's own arguments have to come last. */
function commandViews(result, details) {
  const rerun = `${details.rerun} ${result.options} ${details.words}`.trim();
  const exporting = `${details.export} ${result.options} --out repro ${details.words}`.trim();
  return [
    el("h3", {}, "Rerun this cell"),
    copyable(rerun),
    result.dockerfile && [el("h3", {}, "Export it for Docker"), copyable(exporting)],
  ];
}
