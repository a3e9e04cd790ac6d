// The controls for answers that are typed: a number, a date, a text or a series.

import { button, element } from "./dom.js";

const USES_DECIMAL_COMMA = (1.5).toLocaleString().includes(",");

// Three digits after a comma may be thousands, so those are left for the server to judge.
const withPoint = (text) =>
  USES_DECIMAL_COMMA ? text.replace(/^(-?\d+),(?!\d{3}$)(\d+)$|^(-?0),(\d+)$/, "$1$3.$2$4") : text;

function field(question, tag, attributes, hint, ...extras) {
  const input = element(tag, {
    "aria-labelledby": "prompt",
    "aria-describedby": "help unit hint problem",
    autocomplete: "off",
    ...attributes,
  });
  input.value = question.reply?.value ?? "";
  const unit = question.unit && element("span", { id: "unit" }, question.unit);
  const node = element(
    "div",
    {},
    element("div", { class: "field" }, input, unit),
    element("p", { id: "hint", class: "faint" }, hint),
    extras,
  );
  return {
    node,
    input,
    missing: "Give an answer, or choose “I don’t know”.",
    read: () => input.value.trim() || undefined,
  };
}

// A browser's own number field silently drops a comma that it does not expect, and makes 126 of 12,6.
export function number(question) {
  const inputmode = question.may_be_negative ? "text" : "decimal"; // The decimal keypad has no minus.
  const control = field(question, "input", { type: "text", inputmode }, question.allowed);
  return { ...control, read: () => control.read() && withPoint(control.read()) };
}

export function date(question) {
  const control = field(question, "input", { type: "date", max: "9999-12-31" }, "");
  return { ...control, missing: "Give a day, a month and a year, or choose “I don’t know”." };
}

export function text(question) {
  const onkeydown = (event) => {
    if (event.key !== "Enter" || event.shiftKey || event.isComposing) return;
    event.preventDefault();
    event.target.form.requestSubmit();
  };
  return field(question, "textarea", { rows: 2, enterkeyhint: "go", onkeydown }, question.allowed);
}

export function series(question) {
  const add = (value) => {
    const step = value.includes(",") ? `"${value}"` : value;
    control.input.value = [control.input.value.replace(/[\s,]+$/, ""), step].filter(Boolean).join(", ");
  };
  const symbols = [...question.choices, { value: "?", label: "A gap" }];
  const buttons = symbols.map(({ value, label }) => button(label, () => add(value)));
  const control = field(
    question,
    "textarea",
    { rows: 4, spellcheck: "false", autocapitalize: "off" },
    `In order, with commas or one on each line, and ? for a gap. ${question.allowed}`,
    question.choices.length > 0 &&
      element("div", { class: "symbols", role: "group", "aria-label": "Add a step" }, buttons),
  );
  // It is not trimmed, since empty cells at the ends of what was pasted are gaps.
  const steps = (text) => (question.choices.length ? text : text.replace(/[^\s;]*[^\s;,]/g, withPoint));
  return { ...control, read: () => control.read() && steps(control.input.value) };
}
