/** Plans, tasks and receipts, as the API gives them. */
import type { TableRef } from "../lib/router";

/** An integer too long for a number arrives as a string. */
export type SnapshotId = string | number;

export interface Estimate {
  monthly_saving: number;
  cost: number;
  duration_ms: number;
  fewer_files: number;
  freed_bytes: number;
}

export interface Step {
  operation: string;
  reason: string;
  options: Record<string, unknown>;
  input_bytes: number;
  partitions?: { name: string }[];
  destination?: string | null;
  estimate?: Estimate;
}

/** Work that a run left out. */
export interface Omission {
  reason: string;
  partition?: string;
  scope?: string;
}

export interface Receipt extends TableRef {
  run?: string;
  task?: string | null;
  author?: string | null;
  operation: string;
  status: string;
  dry_run?: boolean;
  changed?: boolean;
  started_at: string;
  elapsed_ms?: number;
  engine?: string;
  why?: string;
  reason?: string;
  error?: string;
  before?: Record<string, number>;
  after?: Record<string, number>;
  cost?: { currency: string; projected?: Estimate; measured?: Estimate };
  snapshot_ids?: SnapshotId[];
  warnings?: string[];
  skipped?: Omission[];
  deferred?: Omission[];
  failed?: Omission[];
  files?: { path: string; size_bytes: number; action: string }[];
  /** Of `expire-data`, which also names the first of them in `partitions`. */
  expired_partitions?: number;
  /** Each operation adds counters of its own. */
  [counter: string]: unknown;
}

export interface ScanSummary {
  discovered: number;
  scanned: number;
  skipped: number;
  failed: number;
  manifests_read: number;
  manifests_reused: number;
}

/** What a command says of one table: a receipt, or from `maintain` a plan and its receipts. */
export interface Outcome extends Partial<Receipt> {
  steps?: unknown;
  receipts?: Receipt[];
}

export interface TaskRequest {
  command: string;
  table?: string;
  lakehouse?: string | null;
  run?: string;
  options?: Record<string, unknown>;
  dry_run?: boolean;
}

export interface Task {
  id: string;
  command: string;
  lakehouse: string;
  table: string | null;
  /** For `undo`. */
  run?: string | null;
  options?: Record<string, unknown>;
  dry_run: boolean;
  automatic: boolean;
  author: string;
  /** Why an agent proposed it. */
  reason?: string | null;
  approved_by?: string | null;
  status: string;
  outcome: string | null;
  error: string | null;
  replica: string | null;
  cancelled_by: string | null;
  created_at: string;
  started_at: string | null;
  ended_at: string | null;
  progress?: { step: string | null; done_bytes: number; planned_bytes: number } | null;
  result?: { tables?: Outcome[]; summary?: Partial<ScanSummary> } | null;
}

export interface Counted {
  total: number;
  /** The server stopped counting. */
  total_is_at_least?: boolean;
}

export interface TaskList extends Counted {
  tasks: Task[];
}

export interface RunList extends Counted {
  runs: Receipt[];
}

export interface Approval extends TableRef {
  id: string;
  status: string;
  steps: Step[];
  grade?: string;
  shown_at: string;
  decided_at?: string | null;
  decided_by?: string | null;
}

export interface ApprovalList {
  approvals: Approval[];
  total: number;
}

export interface LakeEvent {
  id: number;
  at: string;
  kind: string;
  level: string;
  lakehouse: string | null;
  table: string | null;
  task: string | null;
  message: string;
}

export const isActive = (task: Task) => ["proposed", "queued", "running"].includes(task.status);
