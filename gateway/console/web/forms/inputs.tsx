import { createContext } from "preact";
import { useContext, useEffect, useState } from "preact/hooks";
import { formatUtcDate } from "../lib/format";
import { getCertificateFingerprint, getCertificateSubject } from "../lib/trading";
import type { Certificate, Json } from "../lib/types";
import { showToast } from "../components/actions";
import type { Field } from "./field";

export interface InputProps {
  field: Field;
  value: Json | undefined;
  invalid: boolean;
  setValue: (value: Json | undefined) => void;
}

export const CertificatesContext = createContext<Certificate[]>([]);

const maxFileBytes = 8 * 1024 * 1024;
// The configuration writes a literal "${" as "$${".
const escapeVariables = (text: string) => text.split("${").join("$${");
const unescapeVariables = (text: string) => text.split("$${").join("${");
export const isSecretReference = (value: Json | undefined): value is string =>
  typeof value === "string" && /^secret:[0-9a-f]{8,}$/.test(value);
const formatValue = (value: Json | undefined, separator = "\n"): string =>
  Array.isArray(value)
    ? value.map((item) => formatValue(item)).join(separator)
    : typeof value === "object"
      ? ""
      : unescapeVariables(String(value ?? ""));

const optionLabels: Record<string, string | undefined> = {
  true: "Yes",
  false: "No",
  as2: "AS2",
  https: "HTTPS",
  ftp: "FTP or FTPS",
  sftp: "SFTP",
  email: "Email",
  "encrypted signed": "signed and encrypted",
  EZComm: "EZComm (any document)",
};

export function TextInput({ field, value, invalid, setValue }: InputProps) {
  return (
    <input
      type="text"
      value={formatValue(value)}
      placeholder={field.defaultValue}
      aria-invalid={invalid}
      autocomplete="off"
      spellcheck={false}
      onInput={(event) => setValue(escapeVariables(event.currentTarget.value) || undefined)}
      onChange={(event) => setValue(escapeVariables(event.currentTarget.value.trim()) || undefined)}
    />
  );
}

/** The reference to a stored secret is never in the input, where it could be edited. Emptying the input restores it. */
export function SecretInput({ field, value, invalid, setValue }: InputProps) {
  const [replaced, setReplaced] = useState<{ reference?: string; typed?: string }>({});
  const isStored = isSecretReference(value);
  const reference = isStored ? value : value === replaced.typed ? replaced.reference : undefined;
  const replaceSecret = (typed: string) => {
    setReplaced({ reference, typed });
    setValue(typed || reference);
  };
  return (
    <input
      type="password"
      value={isStored ? "" : formatValue(value)}
      placeholder={isStored ? "Unchanged" : field.defaultValue}
      aria-invalid={invalid}
      autocomplete="new-password"
      onInput={(event) => replaceSecret(escapeVariables(event.currentTarget.value))}
    />
  );
}

export function LinesInput({ field, value, invalid, setValue }: InputProps) {
  const setLines = (text: string) => {
    const items = text
      .split("\n")
      .map((line) => escapeVariables(line.trim()))
      .filter(Boolean);
    setValue(items.length > 0 ? items : undefined);
  };
  return (
    <textarea
      rows={1}
      key={formatValue(value)}
      defaultValue={formatValue(value)}
      placeholder={field.defaultValue}
      aria-invalid={invalid}
      onChange={(event) => setLines(event.currentTarget.value)}
    />
  );
}

export function ChoiceInput({ field, value, invalid, setValue }: InputProps) {
  const { defaultValue = "", options = [] } = field;
  const selectedOption = Array.isArray(value) && value.length === 0 ? "anything" : formatValue(value, " ");
  const visibleOptions = selectedOption && !options.includes(selectedOption) ? [...options, selectedOption] : options;
  const selectOption = (option: string) => {
    if (field.kind === "tokens" && option) setValue(option === "anything" ? [] : option.split(" "));
    else setValue(option || undefined);
  };
  return (
    <select value={selectedOption} aria-invalid={invalid} onChange={(event) => selectOption(event.currentTarget.value)}>
      <option value="">{optionLabels[defaultValue] ?? defaultValue}</option>
      {visibleOptions.map((option) => (
        <option value={option}>{optionLabels[option] ?? option}</option>
      ))}
    </select>
  );
}

async function computePemFingerprint(pem: string): Promise<string> {
  const der = Uint8Array.from(atob(pem.split("-----")[2] ?? ""), (character) => character.charCodeAt(0));
  const digest = new Uint8Array(await crypto.subtle.digest("SHA-256", der));
  return [...digest].map((byte) => byte.toString(16).padStart(2, "0")).join("");
}

/** Returns a label for the stored `content`. crypto.subtle is available only in a secure context. */
function useStoredName(content: string): string {
  const certificates = useContext(CertificatesContext);
  const [fingerprint, setFingerprint] = useState("");
  useEffect(() => {
    setFingerprint("");
    if (isSecureContext && content.startsWith("-----BEGIN CERT"))
      void computePemFingerprint(content).then(setFingerprint);
  }, [content]);
  const storedCertificate = certificates.find((certificate) => getCertificateFingerprint(certificate) === fingerprint);
  return storedCertificate
    ? `${getCertificateSubject(storedCertificate)}, until ${formatUtcDate(storedCertificate.expiresAt)}`
    : "Stored";
}

export function FileInput({ field, value, invalid, setValue }: InputProps) {
  const content = formatValue(value);
  const [selectedFile, setSelectedFile] = useState({ name: "", content: "" });
  const storedName = useStoredName(content);
  const readFile = (file?: File) => {
    if (!file) return;
    if (file.size > maxFileBytes)
      return showToast(`${file.name} is over 8 MiB, and cannot be a certificate, key or schema.`, "bad");
    const reader = new FileReader();
    reader.onerror = () => showToast(`${file.name} cannot be read.`, "bad");
    reader.onload = () => {
      const encoded = `base64:${(reader.result as string).split(",")[1] ?? ""}`;
      setSelectedFile({ name: file.name, content: encoded });
      setValue(encoded);
    };
    reader.readAsDataURL(file);
  };
  if (!content)
    return <input type="file" aria-invalid={invalid} onChange={(event) => readFile(event.currentTarget.files?.[0])} />;
  return (
    <span class="chosen-file">
      <input
        readOnly
        value={selectedFile.content === content ? selectedFile.name : storedName}
        aria-invalid={invalid}
      />
      <button type="button" aria-label={`Clear ${field.label}`} onClick={() => setValue(undefined)}>
        Clear
      </button>
    </span>
  );
}
