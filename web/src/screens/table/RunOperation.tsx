import { useState } from "preact/hooks";
import { useApi } from "../../api/hooks";
import type { Engine, TablePolicy } from "../../api/lake";
import { useTablePart } from "../../api/table";
import { words } from "../../lib/format";
import type { TableRef } from "../../lib/router";
import { RunDialog } from "../../parts/RunDialog";
import { Dialog, Opener } from "../../ui/Dialog";
import { SelectField, TextField, type Choice } from "../../ui/form";
import { Load } from "../../ui/states";

interface Option {
  name: string;
  label: string;
  placeholder?: string;
  /** The policy's key that fills the field, if that is not OPERATION.NAME. */
  from?: string;
  required?: boolean;
}

interface Operation {
  about: string;
  danger?: string;
  options?: Option[];
}

const WHERE = { name: "where", label: "Only where", placeholder: "ts >= '2030-01-01'" };
const GRACE = {
  name: "grace",
  label: "Wait before deleting",
  placeholder: "0 for no wait",
  from: "grace",
};
const TARGET = {
  name: "target_file_size",
  label: "Target file size",
  placeholder: "The table's",
  from: "compact.target_file_size",
};

const OPERATIONS: Record<string, Operation> = {
  maintain: {
    about: "Whatever is due, as the table's policy says.",
    danger: "Expiry and orphan removal, if listed, cannot be undone.",
  },
  compact: {
    about: "Merges small data files, splits large ones, and sorts them.",
    options: [
      TARGET,
      { name: "min_input_files", label: "Fewest files to merge", placeholder: "5" },
      WHERE,
      { name: "sort_by", label: "Sort by", placeholder: "The table's order" },
      { name: "zorder_by", label: "Or Z-order by" },
      { name: "hilbert_by", label: "Or Hilbert curve by" },
    ],
  },
  "convert-deletes": {
    about: "Rewrites the data files that deletes apply to.",
    options: [TARGET, WHERE],
  },
  "rewrite-position-deletes": { about: "Makes deletes cheaper to read, without rewriting data." },
  "rewrite-manifests": { about: "Merges manifests, so that queries plan faster." },
  "compute-stats": {
    about: "Stores distinct counts for query planners.",
    options: [{ name: "columns", label: "Columns", placeholder: "All" }],
  },
  "expire-snapshots": {
    about: "Removes old snapshots, and the files that only they used.",
    danger: "Nobody can read or roll back to an expired snapshot.",
    options: [
      { name: "older_than", label: "Older than", placeholder: "The table's, or 7d" },
      { name: "retain_last", label: "Keep the last", placeholder: "The table's, or 1" },
      GRACE,
    ],
  },
  "remove-orphans": {
    about: "Removes old files that no snapshot refers to.",
    danger: "Deleted files cannot be brought back.",
    options: [{ name: "older_than", label: "Older than", placeholder: "7d" }, GRACE],
  },
  "expire-data": {
    about: "Drops whole partitions that are older than a given age.",
    danger: "This deletes rows.",
    options: [
      { name: "older_than", label: "Older than", placeholder: "90d", required: true },
      { name: "column", label: "Time column", placeholder: "The only one" },
    ],
  },
};

export const canRun = (operation: string) => operation in OPERATIONS;

const startingValues = (command: string, { settings }: TablePolicy) =>
  Object.fromEntries(
    (OPERATIONS[command]?.options ?? []).map(({ name, from }) => [
      name,
      settings[from ?? `${command.replaceAll("-", "_")}.${name}`]?.text ?? "",
    ]),
  );

/** What the server takes for options that are left out: nothing, if no scope covers the table. */
const impliedValues = (command: string, policy: TablePolicy): Record<string, string> =>
  policy.assigned ? startingValues(command, policy) : {};

/** An age that is sent overrides the policy's guards, so an implied value is not sent. */
function givenOptions(command: string, policy: TablePolicy, values: Record<string, string>) {
  const implied = impliedValues(command, policy);
  const required = (name: string) =>
    OPERATIONS[command]?.options?.some((option) => option.name === name && option.required);
  return Object.fromEntries(
    Object.entries(values).filter(
      ([name, value]) => value.trim() && (value !== implied[name] || required(name)),
    ),
  );
}

interface DialogProps {
  of: TableRef;
  first: string;
  onClose: () => void;
}

function OperationDialog(props: DialogProps) {
  const policy = useTablePart<TablePolicy>(props.of, "/policy");
  if (policy.data) return <OperationForm {...props} policy={policy.data} />;
  return (
    <Dialog title={`Run on ${props.of.table}`} wide onClose={props.onClose}>
      <Load from={policy}>{() => null}</Load>
    </Dialog>
  );
}

function OperationForm({ of, first, policy, onClose }: DialogProps & { policy: TablePolicy }) {
  const [command, setCommand] = useState(first);
  const [values, setValues] = useState(startingValues(first, policy));
  const engines = useApi<{ engines: Engine[] }>("/engines", {}, 0).data?.engines ?? [];
  const remote = engines.filter(({ type }) => type !== "native");
  const { about, danger, options = [] } = OPERATIONS[command] ?? {};
  const given = givenOptions(command, policy, values);
  const implied = impliedValues(command, policy);
  const choose = (name: string) => {
    setCommand(name);
    setValues(startingValues(name, policy));
  };
  return (
    <RunDialog
      title={`Run on ${of.table}`}
      request={{ command, table: of.table, lakehouse: of.lakehouse, options: given }}
      verb="Run"
      danger={danger}
      onClose={onClose}
    >
      <SelectField
        label="Operation"
        hint={options.length ? `${about} The fields start from the table's policy.` : about}
        value={command}
        onChange={choose}
        choices={Object.keys(OPERATIONS).map((name) => [name, words(name)])}
      />
      {options.length > 0 && (
        <div class="fields">
          {options.map(({ name, label, placeholder, required }) => (
            <TextField
              key={name}
              {...{ label, required }}
              placeholder={implied[name] || placeholder}
              value={values[name] ?? ""}
              onChange={(value) => setValues({ ...values, [name]: value })}
            />
          ))}
        </div>
      )}
      {command !== "maintain" && remote.length > 0 && (
        <SelectField
          label="Engine"
          value={values.engine ?? ""}
          onChange={(engine) => setValues({ ...values, engine })}
          choices={[["", "This server"], ...remote.map(({ name }): Choice => [name, name])]}
        />
      )}
    </RunDialog>
  );
}

/** With an `operation` it is the small button of a row. */
export function RunOperation({
  of,
  operation,
  text = "Preview and run",
}: {
  of: TableRef;
  operation?: string;
  text?: string;
}) {
  return (
    <Opener
      text={text}
      label={operation && `${text}: ${operation}`}
      needs="operator"
      small={!!operation}
      kind={operation ? undefined : "primary"}
    >
      {(close) => <OperationDialog of={of} first={operation ?? "maintain"} onClose={close} />}
    </Opener>
  );
}
