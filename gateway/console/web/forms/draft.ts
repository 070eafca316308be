// Form state that is not saved. It is stored under symbol keys, which spreading copies and JSON.stringify omits.
import type { Json, Section } from "../lib/types";
import type { Field } from "./field";

const hiddenValues = Symbol("the values of fields that do not apply at present");
const typedEntries = Symbol("a map's entries in order, including those whose name is a duplicate");

export type NamedEntry = [name: string, item: Section];

interface DraftSection extends Section {
  [hiddenValues]?: Map<Field, Json>;
  [typedEntries]?: NamedEntry[];
}

const listApplicableFields = (fields: Field[], values: Section): Field[] =>
  fields
    .filter((field) => field.isApplicable?.(values) ?? true)
    .flatMap((field) => (field.kind === "collapsible" ? listApplicableFields(field.fields ?? [], values) : [field]));

/**
 * Returns `after` without empty values. The value of a field that no longer applies is hidden, and is restored when the
 * field applies again. Keys without a field are kept.
 */
export function updateSection(fields: Field[], before: Section, after: DraftSection): Section {
  const values: DraftSection = Object.fromEntries(Object.entries(after).filter(([, value]) => value !== undefined));
  const hidden = new Map(after[hiddenValues]);
  const fieldsBefore = listApplicableFields(fields, before);
  const fieldsAfter = listApplicableFields(fields, after);
  for (const field of fieldsBefore.filter((candidate) => !fieldsAfter.includes(candidate))) {
    const value = values[field.key];
    if (value !== undefined) hidden.set(field, value);
    delete values[field.key];
  }
  // A restored value can make a further field apply.
  for (
    let field;
    (field = listApplicableFields(fields, values).find((candidate) => hidden.has(candidate)));
    hidden.delete(field)
  )
    values[field.key] ??= hidden.get(field);
  return hidden.size > 0 ? { ...values, [hiddenValues]: hidden } : values;
}

/** Returns undefined if `section` has no keys, including symbol keys. */
export const omitEmptySection = (section: Section) => (Reflect.ownKeys(section).length > 0 ? section : undefined);

/** Returns `section` as it is saved: without the subsections that contain only hidden values. */
export function removeHiddenSections(section: Section): Section {
  function omitHiddenSection(this: object, _key: string, value: DraftSection | undefined) {
    // An empty list item is kept, so that the validator reports its missing keys.
    return value?.[hiddenValues] && Object.keys(value).length === 0 && !Array.isArray(this) ? undefined : value;
  }
  return JSON.parse(JSON.stringify(section, omitHiddenSection)) as Section;
}

export const getNamedEntries = (section: DraftSection = {}) =>
  section[typedEntries] ?? (Object.entries(section) as NamedEntry[]);

export const fromNamedEntries = (entries: NamedEntry[]): DraftSection | undefined =>
  entries.length > 0 ? { ...Object.fromEntries(entries), [typedEntries]: entries } : undefined;
