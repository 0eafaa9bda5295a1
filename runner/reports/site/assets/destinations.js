"use strict";
// "I am on 2.15: where should I move?" Ranks the newer minors by what each fixes and brings.

function renderDestinations(allRows, view) {
  const ranked = view.from && !view.to ? rankDestinations(rowsToCompare(allRows), releaseOf(view.from)) : [];
  const section = byId("destinations");
  section.hidden = !ranked.length || !allRows.length;
  if (section.hidden) return fill(section);
  const titles = ["Move to", "Fixes", "Brings", "Keeps", "Unknown", "The bugs that it brings"];
  fill(
    section,
    el("h2", {}, `Where to move from ${view.from}, best first`),
    el(
      "div",
      {},
      el(
        "table",
        {},
        el("thead", {}, el("tr", {}, titles.map((title) => el("th", { scope: "col" }, title)))),
        el("tbody", {}, ranked.map(destinationRow)),
      ),
    ),
  );
}

/** By bugs fixed less bugs brought. Of equals, the one with fewer unknowns goes first, and then the newer. */
function rankDestinations(rows, from) {
  const newer = data.columns.filter((column) => column.isFinal).map((column) => column.releases.at(-1));
  const gain = ({ fixed, brought }) => fixed.length - brought.length;
  return newer
    .filter((to) => to > from)
    .map((to) => {
      const groups = { fixed: [], brought: [], affected: [], unknown: [], clear: [] };
      for (const row of rows) groups[groupOfMove(row, from, to)].push(row.bug.name);
      return { to, ...groups };
    })
    .sort((a, b) => gain(b) - gain(a) || a.unknown.length - b.unknown.length || b.to - a.to);
}

function destinationRow(move) {
  const name = data.releases[move.to];
  const count = (group) => el("td", { class: move[group].length > 0 && `has-${group}`, title: move[group].join("\n") }, move[group].length);
  return el(
    "tr",
    {},
    el("th", { scope: "row" }, el("a", { href: linkTo({ to: name }) }, name)),
    ["fixed", "brought", "affected", "unknown"].map(count),
    el("td", {}, move.brought.join(", ")),
  );
}
