export const byId = (id) => document.getElementById(id);

// Strings become text nodes, never HTML.
export function element(tag, properties, ...children) {
  const node = Object.assign(document.createElement(tag), properties);
  node.append(...children.filter(Boolean));
  return node;
}

export const text = (tag, content, className = "") => element(tag, { dir: "auto", className }, content);
