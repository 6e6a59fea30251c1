// Format, order and summarise values. An undefined value is a dash, and never counts as 0.

export const NONE = "–";
export const isPercent = (unit) => unit === "rate" || unit === "fraction";

/** Rounded as the other outputs are, where an exact half goes to the even digit. */
export function fixed(value, digits) {
  const isHalf = Math.abs(value * 2 ** (digits + 1)) % 2 === 1 && Math.abs(value * 10 ** digits) % 1 === 0.5;
  return (isHalf ? (2 * Math.round((value * 10 ** digits) / 2)) / 10 ** digits : value).toFixed(digits);
}

export const seconds = (time) => `${time.toFixed(2)} s`;
export const percent = (value) => format(value, "fraction");
export const clamp = (value, low, high) => Math.min(high, Math.max(low, value));

export const counted = (number, one, many = `${one}s`) =>
  `${number.toLocaleString("en")} ${number === 1 ? one : many}`;

export function format(value, unit = "") {
  if (value == null || Number.isNaN(value)) return NONE;
  if (typeof value === "boolean") return value ? "yes" : "no";
  if (Array.isArray(value)) return value.map((item) => format(item, unit)).join(", ");
  if (typeof value === "object") return JSON.stringify(value);
  if (typeof value !== "number") return value;
  if (isPercent(unit)) return `${fixed(100 * value, 1)}%`;
  if (unit === "points") return `${value < 0 ? "−" : "+"}${fixed(Math.abs(100 * value), 1)} pts`;
  if (unit === "s" && Math.abs(value) >= 0.05) return `${fixed(value, Math.abs(value) < 1 ? 2 : 1)} s`;
  const number = Math.abs(value) >= 1000 ? value.toFixed(0) : Number(value.toPrecision(4));
  return `${number} ${unit}`.trim();
}

export function interval(low, high, unit) {
  if (low == null || high == null) return "";
  const from = isPercent(unit) ? fixed(100 * low, 1) : unit === "s" ? format(low, unit).slice(0, -2) : format(low);
  return `${from}${low < 0 ? " to " : "–"}${format(high, unit)}`;
}

export function mean(values) {
  const defined = values.filter((value) => value != null);
  return defined.length ? defined.reduce((sum, value) => sum + value) / defined.length : null;
}

const collator = new Intl.Collator("en", { numeric: true });

/** A sorted copy, with undefined values last in either direction. */
export function sorted(items, keyOf, descending = false) {
  const order = (a, b) => (typeof a === "number" ? a - b : collator.compare(a, b));
  return items
    .map((item) => [keyOf(item), item])
    .sort(([a], [b]) =>
      a == null || b == null ? (a == null) - (b == null) : order(a, b) * (descending ? -1 : 1),
    )
    .map(([, item]) => item);
}

/** Whether `text` holds every word of `query`, in any case. */
export function matcher(query) {
  const words = query.toLowerCase().split(/\s+/).filter(Boolean);
  return (text) => words.every((word) => text.toLowerCase().includes(word));
}
