"use strict";
// The view lives in the address's fragment, so that every link keeps it.

const FILTERS = ["q", "target", "mode", "from", "to"];
/** `bug` opens the drawer; `tf`, `on` (a place), `in` (a mode) and `with` (a variant) choose the result in it. */
const CLOSED_DRAWER = { bug: "", tf: "", on: "", in: "", with: "" };

function readView() {
  const given = new URLSearchParams(location.hash.slice(1));
  const view = Object.fromEntries([...FILTERS, ...Object.keys(CLOSED_DRAWER)].map((key) => [key, given.get(key) ?? ""]));
  // An old link may name what this table no longer has.
  for (const key of ["from", "to", "tf"]) view[key] = data.releases[releaseOf(view[key])] ?? "";
  if (!targetChoices().includes(view.target)) view.target = "";
  if (!data.modes.includes(view.mode)) view.mode = "";
  return view;
}

function targetChoices() {
  const places = data.places.map((place) => place.id);
  return [...new Set(places.map((id) => id.split("/")[0]))].flatMap((target) => {
    const platforms = places.filter((id) => id.startsWith(`${target}/`));
    return platforms.length > 1 ? [target, ...platforms] : [target];
  });
}

function linkTo(changes) {
  return `#${new URLSearchParams(Object.entries({ ...readView(), ...changes }).filter(([, value]) => value))}`;
}

/** `replace` keeps small steps, such as each letter typed, out of the browser's history. */
function go(changes, { replace = false } = {}) {
  history[replace ? "replaceState" : "pushState"](null, "", linkTo(changes));
  render();
}
