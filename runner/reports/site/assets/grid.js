"use strict";
// Bugs against minors. One cell at a time is in the tab order, and the arrow keys move it.

const grid = byId("grid");
const ROWS_AT_ONCE = 30;
let gridRows = [];
let nextBatch;

function renderGrid(rows, view) {
  gridRows = rows;
  const isChosen = (release) => [view.from, view.to].includes(data.releases[release]);
  const columnClasses = data.columns.map(
    (column) => `${column.afterGap ? "gap" : ""} ${column.releases.some(isChosen) ? "chosen" : ""}`,
  );
  const heads = data.columns.map((column, index) => {
    const name = data.releases[column.releases.at(-1)];
    return el(
      "th",
      { scope: "col", class: columnClasses[index], title: name, "aria-label": name },
      el("b", {}, column.label),
      el("small", {}, column.note),
      column.isLatest && el("em", {}, "latest"),
    );
  });
  fill(
    grid,
    el("thead", {}, el("tr", {}, el("th", { scope: "col", class: "corner" }, "Bug"), heads)),
    el("tbody"),
  );
  clearTimeout(nextBatch);
  appendRows(rows, columnClasses);
  grid.tBodies[0].rows[0]?.cells[0].setAttribute("tabindex", 0);
  byId("scroller").hidden = !rows.length;
  const used = new Set(rows.flatMap((row) => row.states));
  const legend = Object.values(STATES).filter((state) => used.has(state) && state.symbol);
  fill(byId("legend"), legend.map((state) => el("li", {}, mark(state), state.name)));
}

/** Where the grid is too wide, the newest releases are the ones to see first, not the custom builds after them. */
function scrollToNewestRelease() {
  const newest = grid.tHead.rows[0].cells[data.columns.findLastIndex((column) => !column.isBuild) + 1];
  byId("scroller").scrollLeft = newest.offsetLeft + newest.offsetWidth - byId("scroller").clientWidth;
}

/** A screenful now and the rest in batches, so that typing stays quick with hundreds of bugs. */
function appendRows(rows, columnClasses) {
  grid.tBodies[0].append(...rows.slice(0, ROWS_AT_ONCE).map((row) => gridRow(row, columnClasses)));
  if (rows.length > ROWS_AT_ONCE) nextBatch = setTimeout(appendRows, 20, rows.slice(ROWS_AT_ONCE), columnClasses);
}

function gridRow({ bug, label, variants, states }, columnClasses) {
  const cells = data.columns.map((column) => partsOf(states, column));
  // Neighbours that agree join into one bar, so that a window shows at a glance.
  const joinsPrevious = (column) =>
    cells[column]?.[0].state === cells[column - 1]?.at(-1).state && !data.columns[column].afterGap;
  const isFirst = variants === bug.rows[0].variants;
  const head = el(
    "th",
    { scope: "row", title: [bug.title || bug.name, label].filter(Boolean).join(", ") },
    isFirst && el("b", {}, bug.name),
    isFirst && bug.title && el("small", {}, bug.title),
    variants.some(Boolean) && el("small", { class: "variant" }, label),
  );
  const row = el("tr", {}, head);
  // There are thousands of cells, so they skip the conveniences of `el`.
  cells.forEach((parts, column) => {
    const cell = row.insertCell();
    const ends = `${joinsPrevious(column) ? "" : "starts"} ${joinsPrevious(column + 1) ? "" : "ends"}`;
    cell.className = `${parts.length > 1 ? "split" : parts[0].state.id} ${ends} ${columnClasses[column]}`;
    cell.title = cell.ariaLabel = parts.map(describePart).join("; ");
    if (parts.length > 1) cell.append(el("div", {}, parts.map(partView)));
    else cell.textContent = parts[0].state.symbol;
  });
  return row;
}

const describePart = ({ state, names }) => `${names.join(", ")}: ${state.name}`;

function partView(part) {
  const attributes = { class: part.state.id, title: describePart(part), "data-release": part.names.at(-1) };
  return el("span", attributes, part.state.symbol);
}

function focusCell(cell) {
  cell.tabIndex = 0;
  cell.focus();
  for (const other of grid.querySelectorAll("[tabindex]")) if (other !== cell) other.removeAttribute("tabindex");
}

/** A split cell opens on the part that was clicked, or else on one that shows the bug. */
function openCell(cell, clicked) {
  focusCell(cell);
  const { bug, variants, states } = gridRows[cell.parentElement.sectionRowIndex];
  const parts = cell.cellIndex ? partsOf(states, data.columns[cell.cellIndex - 1]) : [];
  const telling = parts.find((part) => part.state.showsBug) ?? parts.findLast((part) => part.state.symbol) ?? parts[0];
  go({ ...CLOSED_DRAWER, bug: bug.name, tf: clicked ?? telling?.names.at(-1) ?? "", with: variants[0] });
}

grid.addEventListener("click", (event) => {
  const cell = event.target.closest("tbody td, tbody th");
  if (cell) openCell(cell, event.target.dataset.release);
});

grid.addEventListener("keydown", (event) => {
  const cell = event.target.closest("tbody td, tbody th");
  if (!cell || event.altKey || event.metaKey) return;
  const [row, column] = [cell.parentElement.sectionRowIndex, cell.cellIndex];
  const lastRow = gridRows.length - 1;
  const next = {
    ArrowLeft: [row, column - 1],
    ArrowRight: [row, column + 1],
    ArrowUp: [row - 1, column],
    ArrowDown: [row + 1, column],
    PageUp: [Math.max(row - 10, 0), column],
    PageDown: [Math.min(row + 10, lastRow), column],
    Home: [event.ctrlKey ? 0 : row, 0],
    End: [event.ctrlKey ? lastRow : row, data.columns.length],
  }[event.key];
  if (next) focusCell(grid.tBodies[0].rows[next[0]]?.cells[next[1]] ?? cell);
  else if (event.key === "Enter" || event.key === " ") openCell(cell);
  else return;
  event.preventDefault();
});
