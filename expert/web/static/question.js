// The form for one question.

import { mayGoBack, removal } from "./answers.js";
import { choices } from "./choices.js";
import { button, byId, element, fill } from "./dom.js";
import { date, number, series, text } from "./fields.js";
import { why } from "./reasons.js";
import { sureness } from "./sureness.js";

const TYPED = { number, date, text, series };

/** `act` makes a request of the interview. */
export function showQuestion({ question, answers }, act) {
  const { key, is_change: isChange } = question;
  const control = (TYPED[question.type] ?? (question.choices.length ? choices : text))(question);
  const doubt = question.may_doubt && sureness(question);
  const onsubmit = (event) => {
    event.preventDefault();
    const value = control.read();
    if (value === undefined) showProblem(control.missing);
    else act({ reply: { key, value, ...(doubt && doubt.read()) } });
  };
  const position = isChange ? "Change your answer" : `Question ${answers.count + 1}`;
  const actions = [
    element("button", { class: "primary" }, "Continue"),
    button("I don’t know", () => act({ reply: { key, value: null } })),
    element(
      "span",
      { class: "aside" },
      isChange &&
        button("Remove", () => act(...removal(key)), { class: "link", "aria-label": "Remove this answer" }),
      isChange && button("Cancel", () => act({}), { class: "link" }),
      !isChange && mayGoBack(answers) && button("Back", () => act({ back: true }), { class: "link" }),
    ),
  ];
  const form = element(
    "form",
    { novalidate: true, "data-key": key, onsubmit, oninput: clearProblem },
    element("p", { id: "position", class: "eyebrow" }, position, question.place && ` · ${question.place}`),
    element(
      "h2",
      { id: "prompt", tabindex: -1, dir: "auto", "aria-describedby": "position help" },
      question.prompt,
    ),
    element("p", { id: "help", dir: "auto" }, question.help),
    control.node,
    doubt?.node,
    element("p", { id: "problem", role: "alert" }),
    element("div", { class: "actions" }, actions),
  );
  fill(byId("question"), form, question.why.length > 0 && why(question.why));
}

/** On a phone, a field with the focus would bring up a keyboard that hides the question. */
export function focusQuestion() {
  const field =
    matchMedia("(pointer: fine)").matches && byId("question").querySelector(".field > :first-child");
  (field || byId("prompt")).focus({ preventScroll: true });
}

export function showProblem(problem) {
  fill(byId("problem"), problem);
  const find = (selector) => byId("question").querySelector(selector);
  const field = find(".field > :first-child");
  field?.setAttribute("aria-invalid", "true");
  (field ?? find("[name=choice]:checked") ?? find(".option:not([hidden]) input"))?.focus();
  byId("problem").scrollIntoView({ block: "nearest" });
}

function clearProblem() {
  fill(byId("problem"));
  byId("question").querySelector("[aria-invalid]")?.removeAttribute("aria-invalid");
}
