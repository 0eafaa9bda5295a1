"use strict";
// Answers "I am on 2.15: where should I move?" It ranks the newer minors by what each fixes and
// brings. A destination is a release `to`, with `rowsOf`: the rows by what the move does to each.

const COUNTED_MOVES = { fixed: "Fixes", brought: "Brings", "in-both": "Keeps", unknown: "Unknown" };

function renderDestinations(allRows, view) {
  const isAsked = view.from && !view.to && allRows.length > 0;
  const ranked = isAsked ? rankDestinations(rowsToCompare(allRows), releaseOf(view.from)) : [];
  const section = byId("destinations");
  section.hidden = !ranked.length;
  if (section.hidden) {
    fill(section);
    return;
  }
  const titles = ["Move to", ...Object.values(COUNTED_MOVES), "The bugs that it brings"];
  const heads = titles.map((title) => el("th", { scope: "col" }, title));
  const table = el(
    "table",
    {},
    el("thead", {}, el("tr", {}, heads)),
    el("tbody", {}, ranked.map(destinationRow)),
  );
  fill(section, el("h2", {}, `Where to move from ${view.from}, best first`), el("div", {}, table));
}

/** Ranks by bugs fixed less bugs brought, then by fewer unknowns, and then the newer first. */
function rankDestinations(rows, from) {
  const destinations = data.columns
    .filter((column) => column.isFinal)
    .map((column) => column.releases.at(-1))
    .filter((to) => to > from)
    .map((to) => ({ to, rowsOf: groupByMove(rows, from, to) }));
  const gain = ({ rowsOf }) => rowsOf.fixed.length - rowsOf.brought.length;
  const unknowns = ({ rowsOf }) => rowsOf.unknown.length;
  return destinations.sort((a, b) => gain(b) - gain(a) || unknowns(a) - unknowns(b) || b.to - a.to);
}

function destinationRow({ to, rowsOf }) {
  const name = data.releases[to];
  const bugNames = (move) => rowsOf[move].map((row) => row.bug.name);
  const counts = Object.keys(COUNTED_MOVES).map((move) => {
    const names = bugNames(move);
    const attributes = { class: names.length > 0 && `has-${move}`, title: names.join("\n") };
    return el("td", attributes, names.length);
  });
  return el(
    "tr",
    {},
    el("th", { scope: "row" }, el("a", { href: linkTo({ to: name }) }, name)),
    counts,
    el("td", {}, bugNames("brought").join(", ")),
  );
}
