import type { Section } from "../lib/types";

/** Describes the form input for one key of trading.yaml. Only the gateway validates the value. */
export interface Field {
  kind:
    "text" | "secret" | "lines" | "choice" | "tokens" | "file" | "section" | "list" | "map" | "collapsible" | "hidden";
  key: string;
  label: string;
  hint?: string;
  /** The gateway's default, shown while the input is empty. */
  defaultValue?: string;
  options?: string[];
  fields?: Field[];
  /** For a list: the display name of an item, and the initial value of a new item. */
  itemName?: string;
  initialItem?: Section;
  /** Whether the field applies, given the other values of `section`. */
  isApplicable?: (section: Section) => boolean;
}

const makeFieldFactory =
  (kind: Field["kind"]) =>
  (key: string, label: string, defaultValue?: string, hint?: string): Field => ({
    kind,
    key,
    label,
    defaultValue,
    hint,
  });

export const makeTextField = makeFieldFactory("text");
export const makeSecretField = makeFieldFactory("secret");
export const makeLinesField = makeFieldFactory("lines");
export const makeFileField = (key: string, label: string, hint?: string): Field => ({ kind: "file", key, label, hint });
/** The first option is the default. */
export const makeChoiceField = (key: string, label: string, [defaultValue, ...options]: string[]): Field => ({
  kind: "choice",
  key,
  label,
  defaultValue,
  options,
});
export const makeBooleanField = (key: string, label: string, defaultValue = false) =>
  makeChoiceField(key, label, [String(defaultValue), String(!defaultValue)]);
export const makeSection = (key: string, label: string, fields: Field[], hint?: string): Field => ({
  kind: "section",
  key,
  label,
  fields,
  hint,
});
export const makeListField = (key: string, label: string, itemName: string, fields: Field[], hint?: string): Field => ({
  kind: "list",
  key,
  label,
  itemName,
  fields,
  hint,
});
/** A key without an input. Its value is preserved while the field applies. */
export const makeHiddenField = (key: string): Field => ({ kind: "hidden", key, label: key });
/** Fields of the enclosing section that are collapsed by default. */
export const makeCollapsibleGroup = (label: string, fields: Field[]): Field => ({
  kind: "collapsible",
  key: "",
  label,
  fields,
});

export const applyWhen = (predicate: (section: Section) => boolean, ...fields: Field[]) =>
  fields.map((field): Field => ({
    ...field,
    isApplicable: (values) => predicate(values) && (field.isApplicable?.(values) ?? true),
  }));
