// Shows a decision: the choice, why it was made, and every action's figures.

import { drawRanges } from "../charts.js";
import { element, find, say } from "../dom.js";
import { counted, figuresLike } from "../figures.js";

const MOST_DRAWN = 40;

/** Among many actions a chance is tiny, and still not 0. */
const percent = (share) => share.toLocaleString("en-US", { style: "percent", maximumSignificantDigits: share < 0.1 ? 2 : 4 });

function reasonFor({ reason, supported, action, ranking }) {
  if (reason === "baseline") return "It is the baseline: the log has next to no evidence here for the best action.";
  if (!supported) return "It has the highest lower bound, but the log has next to no evidence for it here.";
  const hopeful = ranking.reduce((best, next) => (next.expected_reward > best.expected_reward ? next : best));
  if (hopeful.action === action) return "It has the highest lower bound, and the highest expected reward too.";
  return `It has the highest lower bound. The model expects more of “${hopeful.action}”, but is less sure of it.`;
}

/** With the digits that its interval deserves, which may be more than the rewards need. */
function describeEffect({ estimate, low, high }) {
  const figure = figuresLike([5 * (high - low)]);
  const signed = (value) => (value > 0 ? "+" : "") + figure(value);
  return { estimate: signed(estimate), interval: `${signed(low)} to ${signed(high)}` };
}

function effectOf({ action, effect, supported, ranking }, versus) {
  if (!effect || action === versus) return null;
  const { estimate, interval } = describeEffect(effect);
  const finding = `Its effect over “${versus}” is ${estimate} for each such decision (95% interval: ${interval}).`;
  if (!supported || ranking.some((ranked) => ranked.action === versus && !ranked.supported)) {
    return `${finding} The log barely tried one of the two here, so do not rely on that.`;
  }
  return effect.low <= 0 && effect.high >= 0 ? `${finding} So it is unclear which of the two is better.` : finding;
}

function chanceOf({ action, exploration, control_share, baseline_action }, chances) {
  const draws = [
    control_share && `${percent(control_share)} are in the control group and get “${baseline_action}”`,
    exploration && `exploration gives ${percent(exploration)}${control_share ? " of the rest" : ""} another action`,
  ].filter(Boolean);
  if (!draws.length) return null;
  return `In service, ${percent(chances.get(action))} of such requests get “${action}”, because ${draws.join(", and ")}.`;
}

/** Each is a heading, and what an action has under it. */
function tableColumns(figure, versus, chances) {
  const effect = (ranked) => {
    if (ranked.action === versus) return ["–"];
    const { estimate, interval } = describeEffect(ranked.effect);
    return [estimate, element("span", { className: "hint values" }, interval)];
  };
  return [
    chances && ["Chance", (ranked) => [percent(chances.get(ranked.action))]],
    versus && [`Effect over “${versus}”`, effect],
    ["Lower bound", (ranked) => [figure(ranked.lower_bound)]],
    ["Expected reward", (ranked) => [figure(ranked.expected_reward)]],
  ].filter(Boolean);
}

function tableRow(ranked, isChosen, columns) {
  const name = element("th", { scope: "row" }, element("bdi", {}, ranked.action));
  if (isChosen) name.append(" ", element("span", { className: "badge busy" }, "Chosen"));
  if (!ranked.supported) name.append(" ", element("span", { className: "badge doubt" }, "Barely tried"));
  return element("tr", {}, name, ...columns.map(([, cell]) => element("td", { className: "number" }, ...cell(ranked))));
}

function chartRow(ranked, isChosen, figure) {
  return {
    label: isChosen ? `✓ ${ranked.action}` : ranked.action,
    low: ranked.lower_bound,
    high: ranked.expected_reward,
    estimate: ranked.expected_reward,
    tone: isChosen ? "accent" : ranked.supported ? "log" : "doubt",
    description: `Lower bound ${figure(ranked.lower_bound)}, expected ${figure(ranked.expected_reward)}`,
  };
}

/** `versus` is the action that its effects are over, if it has any. */
export function showDecision(decision, versus) {
  const isChosen = (ranked) => ranked.action === decision.action;
  // A baseline that was never logged is not in the ranking.
  const actions = decision.ranking.some(isChosen) ? decision.ranking : [...decision.ranking, decision];
  const drawn = actions.filter((ranked, place) => place < MOST_DRAWN || isChosen(ranked));
  const figure = figuresLike(drawn.map((ranked) => Math.max(Math.abs(ranked.lower_bound), ranked.expected_reward)));
  const chances = new Map(decision.chances);
  const byChance = chances.get(decision.action) < 1 && chanceOf(decision, chances);

  find("#decision").hidden = false;
  find("#choice-title").textContent = byChance ? "The usual decision:" : "The decision:";
  find("#choice").textContent = decision.action;
  find("#reason").textContent = reasonFor(decision);
  find("#answered-by").textContent = `Version ${decision.model_version} answered.`;
  say(find("#effect"), effectOf(decision, versus));
  say(find("#chance"), byChance || null);
  say(find("#curl-chance"), byChance ? "Each call draws its action, with the chances in the table. The ranking is the same every time." : null);
  say(find("#decision-warnings"), decision.warnings.join(" "));

  const columns = tableColumns(figure, versus, byChance && chances);
  const headings = columns.map(([heading]) => element("th", { className: "number" }, heading));
  find("#ranking-head").replaceChildren(element("th", {}, "Action"), ...headings);
  find("#ranking").replaceChildren(...actions.map((ranked) => tableRow(ranked, isChosen(ranked), columns)));
  find("#unsupported-note").hidden = drawn.every((ranked) => ranked.supported || isChosen(ranked));
  const isCut = drawn.length < actions.length;
  say(find("#cut-note"), isCut ? `The chart has the best ${MOST_DRAWN} of ${counted(actions.length, "action")}.` : null);
  drawRanges(find("#ranking-chart"), drawn.map((ranked) => chartRow(ranked, isChosen(ranked), figure)));
}
