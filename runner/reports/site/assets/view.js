"use strict";
// The view is all that the reader has chosen. It lives in the address's fragment, so that every
// link keeps it. Each of its values is a string, which is empty where nothing is chosen.

/** The keys that have a control of the same id. `q` is the search. */
const FILTERS = ["q", "target", "mode", "from", "to"];
/** `bug` opens the drawer. A release, place, mode and variant then choose the result in it. */
const CLOSED_DRAWER = { bug: "", tf: "", on: "", in: "", with: "" };

/** Returns the view in the address, less what an old link names and this table no longer has. */
function readView() {
  const given = new URLSearchParams(location.hash.slice(1));
  const view = {};
  for (const key of [...FILTERS, ...Object.keys(CLOSED_DRAWER)]) {
    view[key] = given.get(key) ?? "";
  }
  for (const key of ["from", "to", "tf"]) {
    view[key] = data.releases[releaseOf(view[key])] ?? "";
  }
  if (!data.targets.some((target) => target.name === view.target)) view.target = "";
  if (!data.modes.includes(view.mode)) view.mode = "";
  return view;
}

/** Says whether a result passes the view's target and mode filters. */
function passesFilters(result, view) {
  const target = data.targets.find(({ name }) => name === view.target);
  const isOnTarget = !target || target.places.includes(result.place);
  return isOnTarget && (!view.mode || result.mode === view.mode);
}

/** Returns the address of the present view with some changes. */
function linkTo(changes) {
  const chosen = Object.entries({ ...readView(), ...changes }).filter(([, value]) => value);
  return `#${new URLSearchParams(chosen)}`;
}

/** Changes the view. `replace` keeps a small step, such as a letter typed, out of the history. */
function go(changes, { replace = false } = {}) {
  if (replace) {
    history.replaceState(null, "", linkTo(changes));
  } else {
    history.pushState(null, "", linkTo(changes));
  }
  render();
}
