const iconPaths = {
  overview: "M4 20V11M10 20V4M16 20v-6M22 20H2",
  transactions: "M4 8h15M15 4l4 4-4 4M20 16H5M9 12l-4 4 4 4",
  partners: "M3 21V8l8-4v17M11 10h9v11M2 21h20M7 11v1M7 16v1M15.5 15v1",
  listeners: "M3 13l3-8h12l3 8v6H3zM3 13h5l1.5 3h5l1.5-3h5",
  revisions: "M4 12a8 8 0 1 0 2.5-5.8L4 8.5M4 4v4.5h4.5M12 8v4.5l3 1.5",
  access: "M6 11h12v9H6zM8.5 11V8a3.5 3.5 0 0 1 7 0v3",
  log: "M6 3h12v18H6zM9.5 8h5M9.5 12h5M9.5 16h3",
  search: "M4 10.5a6.5 6.5 0 1 0 13 0a6.5 6.5 0 1 0-13 0M15.5 15.5L20 20",
  outbound: "M7 17L17 7M9 7h8v8",
  inbound: "M17 7L7 17M15 17H7V9",
  private: "M5 12h14M14 7l5 5-5 5",
  theme: "M20 14.5A8 8 0 0 1 9.5 4A8 8 0 1 0 20 14.5",
  good: "M5 12.5l4.5 4.5L19 7.5",
  bad: "M7 7l10 10M17 7L7 17",
  warn: "M12 6v8M12 18v.1",
  download: "M12 4v11M7.5 11l4.5 4.5l4.5-4.5M5 20h14",
  plus: "M12 5v14M5 12h14",
};

export type IconName = keyof typeof iconPaths;

export const Icon = ({ name }: { name: IconName }) => (
  <svg class="icon" viewBox="0 0 24 24" aria-hidden="true">
    <path d={iconPaths[name]} />
  </svg>
);
