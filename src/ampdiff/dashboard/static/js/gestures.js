// What the mouse and the keys do to a timeline.

import {h} from "./dom.js";

/** A scroll bar that shows where the view lies in the whole. */
export function overview(timeline, thumb) {
  const centre = event => {
    const {left, width} = track.getBoundingClientRect();
    const half = (timeline.span[1] - timeline.span[0]) / 2;
    const middle = ((event.clientX - left) / width) * timeline.length;
    timeline.zoom(middle - half, middle + half);
  };
  const track = h(
    ".overview",
    {
      onpointerdown: event => {
        track.setPointerCapture(event.pointerId);
        centre(event);
      },
      onpointermove: event => track.hasPointerCapture(event.pointerId) && centre(event),
    },
    thumb,
  );
  return track;
}

export function listen(timeline, {scope, title, rail}) {
  const {element} = scope;
  Object.assign(element, {tabIndex: 0, role: "application", ariaLabel: `Trace of ${title}`});
  element.onkeydown = event => press(timeline, event);
  element.ondblclick = () => timeline.zoom(0, timeline.length);
  element.onpointerdown = event => {
    if (!scope.plot || event.button > 1) return;
    const activity = scope.activityAt(event.clientY);
    if (activity) timeline.onactivity?.(activity, rail.name);
    else drag(timeline, scope, event);
  };
  element.onmousemove = event => {
    const isOnLane = timeline.onactivity && scope.plot && scope.activityAt(event.clientY);
    element.classList.toggle("on-lane", Boolean(isOnLane));
  };
  element.addEventListener(
    "wheel",
    event => {
      if (!scope.plot?.over.contains(event.target)) return;
      event.preventDefault();
      const [across, down] = [event.deltaX, event.deltaY].map(delta => delta * (event.deltaMode ? 30 : 1));
      if (Math.abs(across) > Math.abs(down)) timeline.pan(across / scope.points);
      else timeline.scale(Math.exp(down * (event.ctrlKey ? 0.01 : 0.003)), scope.timeAt(event.clientX));
    },
    {passive: false},
  );
}

function drag(timeline, scope, start) {
  const {element} = scope;
  const held = scope.timeAt(start.clientX);
  const pans = start.shiftKey || start.button === 1;
  const inside = time => Math.min(Math.max(time, timeline.span[0]), timeline.span[1]);
  let selection = null;
  element.setPointerCapture(start.pointerId);
  element.onpointermove = event => {
    const now = scope.timeAt(event.clientX);
    if (pans) return timeline.zoom(...timeline.span.map(edge => edge + held - now));
    const edges = [held, now].map(inside).sort((a, b) => a - b);
    selection = Math.abs(event.clientX - start.clientX) > 3 && edges[0] < edges[1] ? edges : null;
    timeline.select(selection);
  };
  element.onlostpointercapture = () => {
    element.onpointermove = null;
    if (!pans) timeline.select(selection);
  };
}

function press(timeline, event) {
  const [from, to] = timeline.span;
  const middle = (from + to) / 2;
  const [a, b] = timeline.selection ?? timeline.span;
  const action = {
    "+": () => timeline.scale(0.5),
    "=": () => timeline.scale(0.5),
    "-": () => timeline.scale(2),
    0: () => timeline.zoom(0, timeline.length),
    ArrowLeft: () => timeline.pan(event.shiftKey ? -0.01 : -0.2),
    ArrowRight: () => timeline.pan(event.shiftKey ? 0.01 : 0.2),
    "[": () => timeline.select([middle, b > middle ? b : to]),
    "]": () => timeline.select([a < middle ? a : from, middle]),
    Enter: () => timeline.selection && timeline.zoom(...timeline.selection),
    Escape: () => timeline.select(null),
  }[event.key];
  // Some layouts type [ with AltGr, which reads as Ctrl and Alt, or with Option.
  const isShortcut = (event.ctrlKey || event.altKey) && !"[]".includes(event.key);
  if (!action || isShortcut || event.metaKey) return;
  event.preventDefault();
  action();
}
