"use strict";
// Builds elements. Strings always become text nodes, so no text of a case is ever read as markup.

const COPY_NOTICE_MILLISECONDS = 1500;

function byId(id) {
  return document.getElementById(id);
}

/**
 * Returns a new element. An attribute that is false, null or undefined is left out, and one such as
 * `onclick` takes a function. The children are as for `fill`.
 */
function el(tag, attributes = {}, ...children) {
  const node = document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") {
      node[name] = value;
    } else if (value !== false && value != null) {
      node.setAttribute(name, value);
    }
  }
  return fill(node, ...children);
}

/**
 * Replaces a node's children, and returns the node. Arrays are flattened. Empty children are left
 * out, so that `condition && el(...)` adds an element only where the condition holds.
 */
function fill(node, ...children) {
  node.replaceChildren(...children.flat(Infinity).filter((child) => child || child === 0));
  return node;
}

function plural(count, noun) {
  return count === 1 ? `1 ${noun}` : `${count} ${noun}s`;
}

/** Returns a list of [name, value] pairs. A pair with an empty value is left out. */
function factList(facts) {
  const known = facts.filter(([, value]) => value);
  const entries = known.map(([name, value]) => [el("dt", {}, name), el("dd", {}, value)]);
  return el("dl", { class: "facts" }, entries);
}

/** Returns content that folds away under its summary. */
function disclosure(summary, content, open = false) {
  return el("details", { open }, el("summary", {}, summary), content);
}

/** Returns a block of code or output. It takes the focus, so that the keyboard can scroll it. */
function preformatted(text) {
  return el("pre", { tabindex: 0 }, text);
}

/** Returns a command with a button that copies it. */
function copyable(text) {
  const code = el("code", {}, text);
  const attributes = { class: "quiet", type: "button", "aria-live": "polite", onclick: copy };
  const button = el("button", attributes, "Copy");

  async function copy() {
    try {
      await navigator.clipboard.writeText(text);
      button.textContent = "Copied";
    } catch {
      // The clipboard is closed to some pages, such as one on plain http.
      getSelection().selectAllChildren(code);
      button.textContent = "Selected";
    }
    setTimeout(() => (button.textContent = "Copy"), COPY_NOTICE_MILLISECONDS);
  }

  return el("div", { class: "copyable" }, code, button);
}
