import type { Task } from "../../api/work";
import { bytes, count, duration, money, NONE, percent, plural } from "../../lib/format";
import type { TableRef } from "../../lib/router";
import { RunDialog } from "../../parts/RunDialog";
import { TaskResult } from "../../parts/TaskView";
import { DataTable } from "../../ui/DataTable";
import { Opener } from "../../ui/Dialog";
import { Facts } from "../../ui/layout";
import { Badge, Meter } from "../../ui/marks";
import type { Advice, Candidate, Reading, Trial } from "./types";

export const readingText = (of?: Reading | null) =>
  of ? `${bytes(of.bytes_read)} in ${plural(of.files_read, "file")}` : NONE;

function TrialResult({ task }: { task: Task }) {
  const receipt = task.result?.tables?.[0];
  const trial = { ...receipt, ...(receipt?.candidates as Trial[] | undefined)?.[0] } as Trial;
  const rows: [string, Reading | null | undefined][] = [
    ["As it is", trial.previous],
    ["Estimated", trial.predicted],
    ["Measured", trial.measured],
  ];
  return (
    <>
      <TaskResult task={task} />
      <DataTable
        label="The mean read"
        rows={rows.filter(([, reading]) => reading)}
        rowKey={([label]) => label}
        columns={[
          { title: "The mean read", cell: ([label]) => label },
          { title: "Bytes", kind: "number", cell: ([, reading]) => bytes(reading?.bytes_read) },
          { title: "Files", kind: "number", cell: ([, reading]) => count(reading?.files_read) },
          {
            title: "Pruned",
            kind: "number",
            cell: ([, reading]) => percent(reading?.pruned_percent),
          },
        ]}
      />
    </>
  );
}

function payback({ rewrite }: Candidate) {
  if (!rewrite) return NONE;
  if (rewrite.payback_reads == null) return "Never";
  const days = rewrite.payback_days;
  return (
    plural(rewrite.payback_reads, "read") +
    (days == null ? "" : `, ${days < 1 ? "under a day" : plural(days, "day")}`)
  );
}

function Losers({ worse = [] }: Candidate) {
  if (!worse.length) return null;
  return (
    <details>
      <summary>Which reads lose</summary>
      <ul>
        {worse.map(({ filtered_columns, runs, before, after }) => (
          <li>
            <code>{filtered_columns?.join(", ") || "No filter"}</code>{" "}
            <span class="muted">
              {bytes(before.bytes_read)} → {bytes(after.bytes_read)}, {plural(runs, "run")}
            </span>
          </li>
        ))}
      </ul>
    </details>
  );
}

const EFFECTS: Record<string, string> = {
  Simulate:
    "Rewrites the files into a scratch table, and replays the stored reads against it. The table is not changed.",
  Apply:
    "Sets the table's order and file size, and rewrites nothing. Later compactions bring its files into that order.",
};

function Actions({
  of,
  advice,
  candidate,
}: {
  of: TableRef;
  advice: Advice;
  candidate: Candidate;
}) {
  const number = advice.candidates.indexOf(candidate) + 1;
  const dialog = (verb: string, options: object, danger?: string) => {
    const request = {
      command: `layout-${verb.toLowerCase()}`,
      ...of,
      options: { candidate: number, advised_at: advice.advised_at, ...options },
    };
    return (close: () => void) => (
      <RunDialog
        title={`${verb}: ${candidate.name}`}
        about={<p>{EFFECTS[verb]}</p>}
        request={request}
        verb={verb}
        danger={danger}
        result={(task) => <TrialResult task={task} />}
        onClose={close}
      />
    );
  };
  return (
    <div class="buttons">
      <Opener text="Simulate" label={`Simulate ${candidate.name}`} needs="operator">
        {dialog("Simulate", {})}
      </Opener>
      {!candidate.declared && (
        <Opener
          text="Apply"
          label={`Apply ${candidate.name}`}
          needs="operator"
          kind={number === 1 ? "primary" : undefined}
        >
          {candidate.changes_spec
            ? dialog(
                "Apply",
                { with_spec: true },
                "This changes the partitioning for every writer.",
              )
            : dialog("Apply", {})}
        </Opener>
      )}
    </div>
  );
}

export function Candidates({ of, advice }: { of: TableRef; advice: Advice }) {
  const { candidates } = advice;
  const now = candidates.find((candidate) => candidate.current)?.bytes_read;
  const most = Math.max(...candidates.map((candidate) => candidate.bytes_read || 0), 1);
  return (
    <ul class="candidates">
      {candidates.map((candidate, index) => {
        const { name, current, rewrite } = candidate;
        const saved = now ? 100 * (1 - candidate.bytes_read / now) : 0;
        return (
          <li key={index} class={index === 0 ? "card card-body best" : "card card-body"}>
            <div class="row">
              {index === 0 && <Badge tone="good">Best</Badge>}
              {current && <Badge tone="info">Current</Badge>}
              {candidate.changes_spec && <Badge tone="warn">New partitioning</Badge>}
              <Badge>{candidate.basis === "measured" ? "Measured" : "Estimated"}</Badge>
            </div>
            <h2 class="name">{name}</h2>
            <div>
              <strong class="figure">
                {current
                  ? "Baseline"
                  : `${percent(Math.abs(saved))} ${saved < 0 ? "more" : "less"} scanned`}
              </strong>
              <Meter
                label="Bytes of the mean read"
                share={(candidate.bytes_read || 0) / most}
                tone={current ? "plain" : "info"}
              />
            </div>
            <Facts
              rows={[
                ["Mean read", readingText(candidate)],
                [
                  "Files",
                  `${count(candidate.file_count)}, up to ${bytes(candidate.target_file_size_bytes)}`,
                ],
                ["Reads that lose", current ? NONE : percent(candidate.worse_percent)],
                [
                  "Rewrite",
                  rewrite
                    ? `${duration(rewrite.duration_ms)}, ${money(rewrite.cost, rewrite.currency)}`
                    : NONE,
                ],
                ["Pays back in", payback(candidate)],
              ]}
            />
            <Losers {...candidate} />
            {!current && <Actions of={of} advice={advice} candidate={candidate} />}
          </li>
        );
      })}
    </ul>
  );
}
