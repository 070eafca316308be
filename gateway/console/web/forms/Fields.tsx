import { type ComponentChildren, createContext } from "preact";
import { useContext } from "preact/hooks";
import { capitalize } from "../lib/format";
import type { Json, Diagnostic, Section } from "../lib/types";
import { LabelledField } from "../components/actions";
import { Icon } from "../components/Icon";
import type { Children } from "../components/layout";
import { fromNamedEntries, getNamedEntries, type NamedEntry, omitEmptySection, updateSection } from "./draft";
import type { Field } from "./field";
import { ChoiceInput, FileInput, isSecretReference, LinesInput, SecretInput, TextInput } from "./inputs";

export const DiagnosticsContext = createContext<Diagnostic[]>([]);

export const formatDiagnostic = ({ message, remedy }: Diagnostic) => (remedy ? `${message}; ${remedy}` : message);

/** The validator prefixes each diagnostic message with the path of its key. */
const useDiagnosticsAt = (path: string) =>
  useContext(DiagnosticsContext)
    .filter(({ message }) => message.startsWith(`${path}: `))
    .map((diagnostic) => capitalize(formatDiagnostic(diagnostic).slice(path.length + 2)));

export const DiagnosticsAt = ({ path }: { path: string }) => (
  <>
    {useDiagnosticsAt(path).map((text) => (
      <small class="problem whole">{text}</small>
    ))}
  </>
);

interface ValueBinding<T> {
  path: string;
  value: T;
  setValue: (value: T) => void;
}
type FieldProps = ValueBinding<Json | undefined> & { field: Field };

const omitIfEmpty = <T extends object>(value: T) => (Object.keys(value).length > 0 ? value : undefined);

const Group = ({ field, path, onAdd, children }: Children & { field: Field; path: string; onAdd?: () => void }) => (
  <fieldset aria-label={field.label}>
    <header>
      <div>
        <h3>{field.label}</h3>
        {field.hint && <small class="muted">{field.hint}</small>}
      </div>
      {onAdd && (
        <button type="button" onClick={onAdd}>
          <Icon name="plus" /> Add {field.itemName}
        </button>
      )}
    </header>
    <DiagnosticsAt path={path} />
    {children}
  </fieldset>
);

const Item = ({
  field,
  onRemove,
  leadingFields,
  ...binding
}: ValueBinding<Section> & { field: Field; onRemove: () => void; leadingFields?: ComponentChildren }) => (
  <div class="item">
    <Fields fields={field.fields ?? []} {...binding}>
      {leadingFields}
    </Fields>
    <DiagnosticsAt path={binding.path} />
    <button type="button" class="quiet" onClick={onRemove}>
      Remove {field.itemName}
    </button>
  </div>
);

function ListField({ field, path, value, setValue }: FieldProps) {
  const items = (value ?? []) as Section[];
  const spliceItems = (index: number, ...inserted: Section[]) =>
    setValue(omitIfEmpty([...items.slice(0, index), ...inserted, ...items.slice(index + 1)]));
  return (
    <Group field={field} path={path} onAdd={() => spliceItems(items.length, field.initialItem ?? {})}>
      {items.map((item, index) => (
        <Item
          field={field}
          path={`${path}[${index}]`}
          value={item}
          setValue={(next) => spliceItems(index, next)}
          onRemove={() => spliceItems(index)}
        />
      ))}
    </Group>
  );
}

function MapField({ field, path, value, setValue }: FieldProps) {
  const entries = getNamedEntries(value as Section | undefined);
  const spliceEntries = (index: number, ...inserted: NamedEntry[]) =>
    setValue(fromNamedEntries([...entries.slice(0, index), ...inserted, ...entries.slice(index + 1)]));
  const isDuplicate = (name: string, index: number) => entries.findIndex(([other]) => other === name) < index;
  return (
    <Group field={field} path={path} onAdd={() => spliceEntries(entries.length, ["", {}])}>
      {entries.map(([name, item], index) => (
        <Item
          field={field}
          path={`${path}.${name}`}
          value={item}
          setValue={(next) => spliceEntries(index, [name, next])}
          onRemove={() => spliceEntries(index)}
          leadingFields={
            <LabelledField label="Name" hint="Such as Orders/1.0/Quote.">
              <input
                ref={(input) => input?.setCustomValidity(isDuplicate(name, index) ? `${name} is listed twice.` : "")}
                value={name}
                required
                aria-invalid={isDuplicate(name, index)}
                onInput={(event) => spliceEntries(index, [event.currentTarget.value, item])}
              />
            </LabelledField>
          }
        />
      ))}
    </Group>
  );
}

const inputComponents = {
  text: TextInput,
  secret: SecretInput,
  lines: LinesInput,
  choice: ChoiceInput,
  tokens: ChoiceInput,
  file: FileInput,
};

function SingleField(props: FieldProps) {
  const { field, path, value, setValue } = props;
  const invalid = useDiagnosticsAt(path).length > 0;
  if (field.kind === "hidden") return <DiagnosticsAt path={path} />;
  if (field.kind === "list") return <ListField {...props} />;
  if (field.kind === "map") return <MapField {...props} />;
  if (field.kind === "section" || field.kind === "collapsible") {
    return (
      <Group field={field} path={path}>
        <Fields
          fields={field.fields ?? []}
          path={path}
          value={(value ?? {}) as Section}
          setValue={(next) => setValue(omitEmptySection(next))}
        />
      </Group>
    );
  }
  const Input = inputComponents[field.kind];
  return (
    <div>
      <LabelledField label={field.label} hint={field.hint}>
        <Input field={field} value={value} invalid={invalid} setValue={setValue} />
      </LabelledField>
      {field.kind === "secret" && isSecretReference(value) && (
        <button type="button" class="quiet" onClick={() => setValue(undefined)}>
          Remove the stored value
        </button>
      )}
      <DiagnosticsAt path={path} />
    </div>
  );
}

export function Fields({
  fields,
  path,
  value,
  setValue,
  children,
}: ValueBinding<Section> & Children & { fields: Field[] }) {
  const applyChange = (next: Section) => setValue(updateSection(fields, value, next));
  return (
    <div class="fields">
      {children}
      {fields
        .filter((field) => field.isApplicable?.(value) ?? true)
        .map((field) =>
          field.kind === "collapsible" ? (
            <details key={field.label}>
              <summary>{field.label}</summary>
              <Fields fields={field.fields ?? []} path={path} value={value} setValue={applyChange} />
            </details>
          ) : (
            <SingleField
              key={field.key}
              field={field}
              path={`${path}.${field.key}`}
              value={value[field.key]}
              setValue={(next) => applyChange({ ...value, [field.key]: next })}
            />
          ),
        )}
    </div>
  );
}
