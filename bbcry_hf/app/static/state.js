// The page's whole state. Controls only change it, and views only show it, so the two can't disagree.
export const state = {
  tab: "clip",
  model: null,
  clip: { phase: "empty" }, // or opening, recording, working, answered, failed
  night: { phase: "empty" }, // or working, answered, failed
  live: { status: "off" }, // or starting, quiet, crying, deaf
  alarm: null, // the status that has not been dismissed yet
  elsewhere: null, // the status of another browser tab that is listening
};

const watchers = [];

/** Replaces some parts of the state, and tells those who watch them. */
export function update(changes) {
  const changed = Object.keys(changes).filter((part) => state[part] !== changes[part]);
  Object.assign(state, changes);
  for (const { parts, react } of watchers) if (parts.some((part) => changed.includes(part))) react();
}

/** Changes some fields of one part. */
export const amend = (part, fields) => update({ [part]: { ...state[part], ...fields } });

/** Calls `react` now, and whenever one of these parts changes. */
export function watch(parts, react) {
  watchers.push({ parts, react });
  react();
}
