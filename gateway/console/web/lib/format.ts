export const formatNumber = (value: number) => value.toLocaleString();
export const formatCount = (value: number, noun: string) => `${formatNumber(value)} ${noun}${value === 1 ? "" : "s"}`;
export const capitalize = (text: string) => text.charAt(0).toUpperCase() + text.slice(1);
/** Formats "awaiting-receipt" as "Awaiting receipt". */
export const formatKebabCase = (name: string) => capitalize(name.replaceAll("-", " "));

export function formatSize(bytes: number): string {
  const power = Math.min(3, Math.floor(Math.log2(Math.max(bytes, 1)) / 10));
  return power === 0 ? `${bytes} B` : `${(bytes / 1024 ** power).toFixed(1)} ${"KMG".charAt(power - 1)}iB`;
}

export function formatDuration(ms: number): string {
  if (ms < 1000) return `${Math.round(ms)} ms`;
  if (ms < 60_000) return `${(ms / 1000).toFixed(1)} s`;
  if (ms < 5_400_000) return `${Math.round(ms / 60_000)} min`;
  return ms < 172_800_000 ? `${Math.round(ms / 3_600_000)} h` : `${Math.round(ms / 86_400_000)} days`;
}

export const formatInterval = (from: string, to: string) => formatDuration(Date.parse(to) - Date.parse(from));

/** Formats `time` in the browser's time zone, as 2027-06-01T14:00:00. */
export function formatLocalIsoTime(time: string): string {
  const date = new Date(time);
  if (Number.isNaN(date.getTime())) return "";
  return new Date(date.getTime() - date.getTimezoneOffset() * 60_000).toISOString().slice(0, 19);
}

export const formatLocalDate = (time: string) => formatLocalIsoTime(time).slice(0, 10);
/** The configuration and the CLI state certificate dates in UTC. */
export const formatUtcDate = (time: string) => time.slice(0, 10);
export const formatLocalDateTime = (time: string) => formatLocalIsoTime(time).replace("T", " ");

export const directionLabels = { outbound: "Outbound", inbound: "Inbound", private: "Private" };
