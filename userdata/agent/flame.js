// Draws each .flame from folded stacks, which the elements named by its data-after and data-before
// hold as gzip in base64. Frame names are only ever set as text.
"use strict";

(() => {
  const ROW = 16;
  const NARROWEST = 0.002;
  const KERNEL = "_[k]";
  const LEGENDS = {
    plain: "Width is share of samples. Blue is user code and orange is the kernel. Click to zoom.",
    difference: "Width is the mean of both. Red took a larger share after, blue a smaller one.",
  };
  const percent = (share) => `${(100 * share).toFixed(1)}%`;
  const label = (node) => node.name.replace(KERNEL, "");

  function element(tag, parent, properties = {}) {
    return parent.appendChild(Object.assign(document.createElement(tag), properties));
  }

  async function readStacks(id) {
    const bytes = Uint8Array.from(atob(document.getElementById(id).textContent), (c) => c.charCodeAt(0));
    const stream = new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip"));
    const lines = (await new Response(stream).text()).matchAll(/^(.+) (\d+)$/gm);
    return Array.from(lines, ([, stack, count]) => [stack.split(";"), Number(count)]);
  }

  // One tree for both profiles. Each node has its share of each.
  function buildTree(profiles) {
    const node = (name, parent) => ({ name, parent, before: 0, after: 0, children: new Map() });
    const root = node("all", null);
    for (const [side, stacks] of Object.entries(profiles)) {
      const total = stacks.reduce((sum, [, count]) => sum + count, 0);
      for (const [frames, count] of stacks) {
        let at = root;
        at[side] += count / total;
        for (const name of frames) {
          if (!at.children.has(name)) at.children.set(name, node(name, at));
          at = at.children.get(name);
          at[side] += count / total;
        }
      }
    }
    return root;
  }

  function colour(node, mode) {
    if (mode === "difference") {
      // Against a floor, so that a frame of a few samples stays pale.
      const change = (node.after - node.before) / (Math.max(node.after, node.before) + 0.01);
      const size = Math.abs(change);
      return `hsl(${change > 0 ? 4 : 214} ${Math.min(85, 500 * size)}% ${91 - 33 * size}%)`;
    }
    const shade = [...node.name].reduce((hash, c) => (hash * 31 + c.charCodeAt(0)) % 97, 0) / 97;
    return node.name.endsWith(KERNEL)
      ? `hsl(${18 + 26 * shade} 92% 68%)`
      : `hsl(${198 + 20 * shade} 78% 74%)`;
  }

  class Graph {
    constructor(holder, root, hasBefore) {
      Object.assign(this, { root, hasBefore, focus: root, mode: "after", nodes: new WeakMap() });
      const tools = element("div", holder, { className: "flame-tools" });
      this.modes = (hasBefore ? ["after", "before", "difference"] : []).map((mode) =>
        element("button", tools, {
          value: mode,
          textContent: mode[0].toUpperCase() + mode.slice(1),
          onclick: () => this.show({ mode }),
        }),
      );
      this.search = element("input", tools, {
        type: "search",
        placeholder: "Search frames",
        ariaLabel: "Search frames",
        oninput: () => this.show(),
      });
      this.reset = element("button", tools, {
        textContent: "Zoom out",
        onclick: () => this.show({ focus: root }),
      });
      const whenOnFrame = (act) => (event) => this.nodes.has(event.target) && act(this.nodes.get(event.target));
      this.frames = element("div", holder, {
        className: "flame-frames",
        onclick: whenOnFrame((focus) => this.show({ focus })),
        onmouseover: whenOnFrame((node) => (this.status.textContent = this.describe(node))),
        onmouseleave: () => (this.status.textContent = this.summary()),
      });
      this.status = element("p", holder, { className: "flame-status" });
      this.show();
    }

    weight(node) {
      return this.mode === "difference" ? (node.before + node.after) / 2 : node[this.mode];
    }

    matches(node) {
      const wanted = this.search.value.trim().toLowerCase();
      return wanted !== "" && node !== this.root && label(node).toLowerCase().includes(wanted);
    }

    matchedShare(node, side) {
      if (this.matches(node)) return node[side];
      return [...node.children.values()].reduce((sum, child) => sum + this.matchedShare(child, side), 0);
    }

    shares(of) {
      const after = percent(of("after"));
      return this.hasBefore ? `${percent(of("before"))} before, ${after} after` : after;
    }

    describe(node) {
      const place = node.name.endsWith(KERNEL) ? " (kernel)" : "";
      return `${label(node)}${place}: ${this.shares((side) => node[side])}`;
    }

    summary() {
      if (this.search.value.trim()) return `Matched: ${this.shares((side) => this.matchedShare(this.root, side))}`;
      return this.focus === this.root ? (LEGENDS[this.mode] ?? LEGENDS.plain) : this.describe(this.focus);
    }

    show(changes = {}) {
      Object.assign(this, changes);
      if (!this.weight(this.focus)) this.focus = this.root;
      const drawn = document.createDocumentFragment();
      let rows = 0;
      const draw = (node, row, left, width, className = "") => {
        const frame = element("div", drawn, { className, textContent: width > 0.015 ? label(node) : "" });
        frame.classList.toggle("match", this.matches(node));
        frame.style.cssText = `left:${100 * left}%;width:${100 * width}%;bottom:${row * ROW}px`;
        frame.style.background = colour(node, this.mode);
        this.nodes.set(frame, node);
        rows = Math.max(rows, row + 1);
      };
      const descend = (node, row, left) => {
        const width = this.weight(node) / this.weight(this.focus);
        if (width >= NARROWEST) {
          draw(node, row, left, width);
          let next = left;
          for (const name of [...node.children.keys()].sort()) next += descend(node.children.get(name), row + 1, next);
        }
        return width;
      };
      const callers = [];
      for (let node = this.focus.parent; node; node = node.parent) callers.unshift(node);
      callers.forEach((node, row) => draw(node, row, 0, 1, "above"));
      descend(this.focus, callers.length, 0);

      this.frames.replaceChildren(drawn);
      // It never shrinks, so that the page does not jump under the pointer.
      this.rows = Math.max(this.rows ?? 0, rows);
      this.frames.style.height = `${this.rows * ROW}px`;
      for (const button of this.modes) button.ariaPressed = String(button.value === this.mode);
      this.reset.disabled = this.focus === this.root;
      this.status.textContent = this.summary();
    }
  }

  for (const holder of document.querySelectorAll(".flame")) {
    const { before, after } = holder.dataset;
    Promise.all([before ? readStacks(before) : [], readStacks(after)]).then(
      ([early, late]) => new Graph(holder, buildTree({ before: early, after: late }), Boolean(before)),
    );
  }
})();
