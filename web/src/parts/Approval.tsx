import { useEffect, useState } from "preact/hooks";
import { path, send } from "../api/client";
import { useAction } from "../api/hooks";
import { startTask, useTask } from "../api/tasks";
import type { Step } from "../api/work";
import { useTableName } from "../lib/names";
import type { TableRef } from "../lib/router";
import { FormDialog, Opener } from "../ui/Dialog";
import { ErrorNotice, Load } from "../ui/states";
import { ExpiredPartitions } from "./Receipt";
import { deletes, Steps } from "./Steps";
import { TaskResult } from "./TaskView";

/** A plan gives only the age limit, so it takes a dry run to name the partitions. */
function ExpiryPreview({ of: { table, lakehouse }, step }: { of: TableRef; step: Step }) {
  const [id, setId] = useState<string>();
  const start = useAction(async () => {
    const options = { older_than: `${step.options.older_than_ms}ms`, column: step.options.column };
    const task = await startTask({
      command: step.operation,
      table,
      lakehouse,
      options,
      dry_run: true,
    });
    setId(task.id);
  });
  // eslint-disable-next-line react-hooks/exhaustive-deps -- once, on opening
  useEffect(() => void start.run(), []);
  const loaded = useTask(id);
  if (start.error) return <ErrorNotice error={start.error} />;
  return (
    <Load from={loaded}>
      {(task) => {
        const receipt = task.result?.tables?.[0];
        return receipt?.expired_partitions ? (
          <ExpiredPartitions receipt={receipt} />
        ) : (
          <TaskResult task={task} />
        );
      }}
    </Load>
  );
}

/** Approving shows the steps once more, because it is those that the id stands for. */
export function Decide({ id, steps, ...of }: TableRef & { id: string; steps: Step[] }) {
  const table = useTableName(of);
  const expiry = steps.find((step) => step.operation === "expire-data");
  const decide = (verb: string) => () => send("POST", path`/approvals/${id}/${verb}`);
  return (
    <div class="row">
      <Opener text="Reject" label={`Reject the plan for ${table}`} needs="operator" small>
        {(close) => (
          <FormDialog
            title={`Reject the plan for ${table}`}
            verb="Reject"
            onClose={close}
            onSubmit={decide("reject")}
          >
            <p>Nothing runs. You are asked again when the plan changes, or tomorrow.</p>
          </FormDialog>
        )}
      </Opener>
      <Opener
        text="Approve"
        label={`Approve the plan for ${table}`}
        needs="operator"
        kind="primary"
        small
      >
        {(close) => (
          <FormDialog
            title={`Approve the plan for ${table}`}
            verb="Approve and run"
            danger={steps.some((step) => deletes(step.operation))}
            onClose={close}
            onSubmit={decide("approve")}
          >
            <Steps steps={steps} />
            {expiry && <ExpiryPreview of={of} step={expiry} />}
            <p class="muted">Only these steps run, each once. Windows and holds still apply.</p>
          </FormDialog>
        )}
      </Opener>
    </div>
  );
}
