// The costs, caps and budget, which hold for the estimate of the gain and for the send list alike.

import { find } from "../dom.js";
import { Unfinished } from "./conditions.js";

const budget = find("#amount");
const rows = [...document.querySelectorAll("#budget [data-action]")].map((row) => {
  const [cost, cap] = row.querySelectorAll("input");
  return { action: JSON.parse(row.dataset.action), cost, cap };
});

/** For `actions` alone, if they are given. A cost that was emptied is sent as 0, or the catalogue's would hold. */
export function readLimits(actions = null) {
  const asked = rows.filter(({ action }) => actions?.includes(action) ?? true);
  if (budget.value && !asked.some(({ cost }) => cost.valueAsNumber)) {
    throw new Unfinished("A budget needs costs. Give at least one action a cost.");
  }
  const costs = asked.filter(({ cost }) => cost.value || cost.defaultValue).map(({ action, cost }) => [action, cost.valueAsNumber || 0]);
  const caps = asked.filter(({ cap }) => cap.value).map(({ action, cap }) => [action, cap.valueAsNumber]);
  return {
    costs: costs.length ? Object.fromEntries(costs) : undefined,
    caps: caps.length ? Object.fromEntries(caps) : undefined,
    budget: budget.value ? budget.valueAsNumber : undefined,
  };
}

export function showLimits(limits) {
  const [costs, caps] = [limits.costs, limits.caps].map((amounts) => new Map(Object.entries(amounts ?? {})));
  for (const { action, cost, cap } of rows) {
    cost.value = costs.get(action) ?? cost.defaultValue;
    cap.value = caps.get(action) ?? "";
  }
  budget.value = limits.budget ?? "";
}

/** What a customer gets if nothing is spent on them, where only one of the actions is free and has no cap. */
export function onlyFreeAction(actions) {
  const free = rows.filter(({ action, cost, cap }) => actions.includes(action) && !cost.valueAsNumber && !cap.value);
  return free.length === 1 ? free[0].action : undefined;
}
