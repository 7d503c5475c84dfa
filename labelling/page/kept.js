// What this tab remembers of this table across a reload.

import { state } from "./api.js";

export const recall = (name, otherwise) =>
  JSON.parse(sessionStorage.getItem(`${state.table_id} ${name}`)) ?? otherwise;

export const keep = (name, value) =>
  sessionStorage.setItem(`${state.table_id} ${name}`, JSON.stringify(value));
