// The API's response types, as /v1/openapi.json describes them.

export const roles = ["viewer", "operator", "admin"] as const;
export type Role = (typeof roles)[number];

export interface Session {
  name: string;
  role: Role;
  isUser: boolean;
}

export interface GatewayNode {
  installation: string;
  publicUrl: string;
  version: string;
  suspended: boolean;
  bridges: { name: string; kind: string; status: "up" | "down"; since: string; cause?: string }[];
}

export interface ClusterMember {
  name: string;
  state: "joining" | "active" | "draining" | "lost";
  seenAt: string;
}

/** The released JSON member that contains the last error of a poll. */
export const pollErrorKey = "trouble";

export interface Poll {
  source: string;
  failing: boolean;
  [pollErrorKey]?: string;
}

export interface Leg {
  size: number;
  sha256: string;
  payloadUrl: string;
  fileName?: string;
  contentType?: string;
  messageID?: string;
  mic?: string;
  headers?: Record<string, string>;
  receiptHeaders?: Record<string, string>;
}

export interface TimelineEvent {
  at: string;
  kind: string;
  detail: string;
}

export type Direction = "outbound" | "inbound" | "private";

export interface Conversation {
  id: string;
  role: "initiator" | "responder" | "private";
  direction: Direction;
  state: string;
  partner: string;
  transactionID: string;
  duplicate: boolean;
  createdAt: string;
  updatedAt: string;
  host?: string;
  standard?: string;
  transport?: string;
  subject?: string;
  operationID?: string;
  statusCode?: number;
  statusMsg?: string;
  deadline?: string;
  resendOf?: string;
  rejectedFormat?: string;
  parent?: string;
  edi?: { kind: string; verdict?: string; interchangeControlNumber?: string };
  keys?: { name: string; value: string }[];
  request?: Leg;
  response?: Leg;
  events?: TimelineEvent[];
}

export interface ConversationPage {
  conversations: Conversation[];
  next: string | null;
  partial?: boolean;
}

export interface Traffic {
  at: string;
  outbound: number;
  inbound: number;
  private: number;
  failed: number;
}

export interface Overview {
  /** The start of the first interval of `traffic`. */
  since: string;
  stepSeconds: number;
  traffic: Traffic[];
  failed: number;
  open: number;
  overdue: number;
  largestCount: number;
}

export interface Listener {
  name: string;
  subject: string;
  description: string;
  kind: string;
  backlog: number;
  parked: number;
  congested: boolean;
}

export interface Diagnostic {
  message: string;
  remedy: string;
}

export type Json = string | number | boolean | Json[] | Section;
export interface Section {
  [key: string]: Json | undefined;
}

export interface Party extends Section {
  as2_id?: string;
  email?: string;
  x12?: { qualifier?: string; id: string };
  edifact?: { qualifier?: string; id: string };
  keys?: { certificate: string; from?: string }[];
}

export interface Agreement extends Section {
  partner: string;
  host?: string;
  standard?: string;
  send?: { transport: string; url?: string };
  receive?: { transport: string; require?: string[] }[];
  operations?: Section;
}

export interface TradingConfig extends Section {
  hosts?: Record<string, Party>;
  partners?: Record<string, Party>;
  agreements?: Agreement[];
}

export interface Revision {
  number: number;
  trading: TradingConfig;
}

export interface ApplyResult {
  revision: number;
  applied: boolean;
  changes: string[];
}

export type PartyKind = "hosts" | "partners";

export interface Certificate {
  use: string;
  owner: string;
  /** "CN=globex, serial 1F, SHA-256 ab12…" */
  description: string;
  expiresAt: string;
  from?: string;
  hasSuccessor: boolean;
}
