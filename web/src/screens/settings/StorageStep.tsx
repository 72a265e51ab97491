import { useEffect, useRef, useState } from "preact/hooks";
import { useAction } from "../../api/hooks";
import { count, plural, sentence } from "../../lib/format";
import { DataTable } from "../../ui/DataTable";
import { Button, Form, SelectField } from "../../ui/form";
import { Card, Code } from "../../ui/layout";
import { Status } from "../../ui/marks";
import { ErrorNotice, Loading, Notice } from "../../ui/states";
import {
  scopeOf,
  STORAGE,
  storageKey,
  surveyOf,
  type Bucket,
  type Draft,
  type Survey,
} from "./connection";
import { PropertyFields } from "./PropertyFields";

const MOST_REQUESTS = 12;
const SHOWN_FAILURES = 20;

export interface Found extends Pick<Survey, "buckets" | "failures" | "table_count"> {
  key: string;
  complete?: boolean;
  inAws?: boolean;
  error?: Error;
}

/** As in one survey, a bucket is readable if any table in it is. */
function merge(known: Bucket[], added: Bucket[]): Bucket[] {
  const byName = new Map(known.map((one) => [one.bucket, one]));
  for (const one of added) {
    const old = byName.get(one.bucket);
    const table_count = one.table_count + (old?.table_count ?? 0);
    byName.set(one.bucket, { ...(old?.access === "readable" ? old : one), table_count });
  }
  return [...byName.values()];
}

/** Namespaces are tried a few at a time, so that buckets appear as they are found. */
function partsOf(draft: Draft, { namespaces }: Survey): string[][] {
  const scope = scopeOf(draft);
  if (draft.globs.trim()) return [scope];
  const globs = namespaces
    .filter((one) => one.table_count && (!scope.length || scope.includes(one.scope)))
    .map((one) => one.scope);
  const size = Math.max(Math.ceil(globs.length / MOST_REQUESTS), 1);
  return Array.from({ length: Math.ceil(globs.length / size) }, (_, n) =>
    globs.slice(n * size, (n + 1) * size),
  );
}

export function useBucketSearch() {
  const [found, setFound] = useState<Found>();
  const round = useRef(0);
  useEffect(() => () => void round.current++, []);

  async function start(draft: Draft, survey: Survey) {
    const mine = ++round.current;
    let all: Found = { key: storageKey(draft), buckets: [], failures: [], table_count: 0 };
    try {
      for (const scope of partsOf(draft, survey)) {
        setFound(all);
        const part = await surveyOf(draft, scope);
        if (round.current !== mine) return;
        all = {
          key: all.key,
          buckets: merge(all.buckets, part.buckets),
          failures: [...all.failures, ...part.failures],
          table_count: all.table_count + part.table_count,
          inAws: all.inAws || !!part.iam_policies,
        };
      }
      setFound({ ...all, complete: true });
    } catch (error) {
      if (round.current === mine) setFound({ ...all, error: error as Error });
    }
  }
  return { found, start };
}

export function Buckets({ found }: { found: Found }) {
  const { buckets, failures, table_count, complete, error } = found;
  return (
    <>
      <DataTable
        label="Buckets"
        stacked
        rows={buckets}
        rowKey={(row) => row.bucket}
        empty={
          complete && <Notice>There are no tables in the scope yet, and so no buckets.</Notice>
        }
        columns={[
          {
            title: "Bucket",
            kind: "text",
            cell: (row) => (
              <>
                {row.bucket === "file://" ? "The server's own disk" : <code>{row.bucket}</code>}
                {row.error && <small class="muted">{sentence(row.error)}</small>}
              </>
            ),
          },
          { title: "Access", cell: (row) => <Status of={row.access} /> },
          { title: "Tables", kind: "number", cell: (row) => count(row.table_count) },
        ]}
      />
      {!complete && !error && <Loading>Looking. {plural(table_count, "table")} so far.</Loading>}
      <ErrorNotice error={error} />
      {buckets.some(({ access }) => access !== "readable") && (
        <Notice tone="warn">
          Tables in a bucket that cannot be read get no grade. Give credentials that reach it, or
          leave its namespaces out of the scope.
        </Notice>
      )}
      {failures.length > 0 && (
        <details>
          <summary>{plural(failures.length, "table")} did not load</summary>
          <Code label="Failures">
            {failures.slice(0, SHOWN_FAILURES).map(({ scope, error }) => `${scope}: ${error}\n`)}
          </Code>
        </details>
      )}
    </>
  );
}

/** They reach the deepest folder that holds every table, so they take one survey of the whole scope. */
function IamPolicies({ draft }: { draft: Draft }) {
  const [policies, setPolicies] = useState<Survey["iam_policies"]>();
  const load = useAction(async () => {
    setPolicies((await surveyOf(draft, scopeOf(draft))).iam_policies);
  });
  return (
    <details onToggle={() => !policies && load.run()}>
      <summary>The least IAM policies that it needs</summary>
      {load.busy && <Loading />}
      <ErrorNotice error={load.error} />
      {policies && (
        <div class="stack">
          <h3>To scan</h3>
          <Code label="To scan">{JSON.stringify(policies.read_only, null, 2)}</Code>
          <h3>To maintain</h3>
          <Code label="To maintain">{JSON.stringify(policies.maintenance, null, 2)}</Code>
        </div>
      )}
    </details>
  );
}

interface Props {
  draft: Draft;
  change: (changes: Partial<Draft>) => void;
  /** With these very values. */
  found?: Found;
  onCheck: () => void;
  go: (step: number) => void;
}

export function StorageStep({ draft, change, found, onCheck, go }: Props) {
  return (
    <Card title="Storage" about="Buckets come from the tables' metadata. The check only reads.">
      <Form onSubmit={onCheck}>
        <SelectField
          label="Storage auth"
          value={draft.storage}
          onChange={(storage) => change({ storage })}
          choices={Object.entries(STORAGE).map(([name, { label }]) => [name, label])}
        />
        <div class="fields wide">
          <PropertyFields
            fields={STORAGE[draft.storage]?.fields}
            values={draft.storageValues}
            onChange={(storageValues) => change({ storageValues })}
          />
        </div>
        {found ? <Buckets found={found} /> : <Notice>Check the buckets with these values.</Notice>}
        {found?.complete && found.inAws && <IamPolicies draft={draft} />}
        <div class="buttons">
          <Button onClick={() => go(0)}>Back</Button>
          <Button submit kind={found ? undefined : "primary"}>
            Check the buckets
          </Button>
          <Button kind={found && "primary"} disabled={!found?.complete} onClick={() => go(2)}>
            Next
          </Button>
        </div>
      </Form>
    </Card>
  );
}
