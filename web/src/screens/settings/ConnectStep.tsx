import { useAction } from "../../api/hooks";
import { plural, sentence } from "../../lib/format";
import { Button, Check, Form, SelectField, TextArea, TextField } from "../../ui/form";
import { Card } from "../../ui/layout";
import { ErrorNotice, Notice } from "../../ui/states";
import { CATALOGS, globsOf, surveyOf, type Draft, type Survey } from "./connection";
import { PropertyFields } from "./PropertyFields";

interface DraftProps {
  draft: Draft;
  change: (changes: Partial<Draft>) => void;
}

function Scope({ draft: { picked }, change, survey }: DraftProps & { survey: Survey }) {
  const all = survey.namespaces.map(({ scope }) => scope);
  const pick = (scope: string, on: boolean) => {
    const rest = (picked ?? all).filter((other) => other !== scope);
    change({ picked: on ? [...rest, scope] : rest });
  };
  return (
    <fieldset class="stack">
      <legend>Scope</legend>
      <Check
        toggle
        label="Every namespace, new ones too"
        checked={!picked}
        onChange={(on) => change({ picked: on ? null : all })}
      />
      <div class="choices">
        {survey.namespaces.map(({ name, scope, table_count }) => (
          <Check
            key={scope}
            label={
              <>
                {name} <span class="muted">{plural(table_count, "table")}</span>
              </>
            }
            checked={!picked || picked.includes(scope)}
            onChange={(on) => pick(scope, on)}
          />
        ))}
      </div>
      {picked?.length === 0 && <Notice tone="warn">Choose at least one namespace.</Notice>}
    </fieldset>
  );
}

function Advanced({ draft, change }: DraftProps) {
  return (
    <details>
      <summary>Other properties, and a scope by name</summary>
      <div class="fields wide">
        <TextArea
          label="Other properties"
          hint="KEY=VALUE on each line, with PyIceberg's names"
          rows={3}
          value={draft.others}
          onChange={(others) => change({ others })}
        />
        <TextArea
          label="Only these tables"
          hint="A name or a glob on each line. A name needs no right to list."
          rows={3}
          value={draft.globs}
          onChange={(globs) => change({ globs })}
        />
      </div>
    </details>
  );
}

interface Props extends DraftProps {
  isNew: boolean;
  /** Of a test that passed with these very values. */
  survey?: Survey;
  onTested: (survey?: Survey) => void;
  onNext?: () => void;
}

export function ConnectStep({ draft, change, isNew, survey, onTested, onNext }: Props) {
  const test = useAction(async () => {
    onTested(undefined);
    onTested(await surveyOf(draft, globsOf(draft), { buckets: false }));
  });
  return (
    <Card title="Connect" about="The test lists namespaces and tables. It saves nothing.">
      <Form onSubmit={test.run}>
        <div class="fields wide">
          <TextField
            label="Name"
            placeholder="production"
            value={draft.name}
            onChange={(name) => change({ name })}
            disabled={!isNew}
            required
          />
          <SelectField
            label="Type"
            value={draft.type}
            onChange={(type) => change({ type })}
            choices={Object.entries(CATALOGS).map(([type, { label }]) => [type, label])}
          />
          <PropertyFields
            fields={CATALOGS[draft.type]?.fields}
            values={draft.catalogValues}
            onChange={(catalogValues) => change({ catalogValues })}
          />
          {draft.type === "sql" && (
            <TextField
              label="Catalog"
              hint="Its name in the database, if that holds several"
              value={draft.catalog}
              onChange={(catalog) => change({ catalog })}
            />
          )}
        </div>
        <Advanced draft={draft} change={change} />
        <ErrorNotice error={test.error} />
        {survey && (
          <>
            <Notice tone="good">
              <span role="status">
                <b>Connected.</b> Found {plural(survey.namespaces.length, "namespace")} and{" "}
                {plural(survey.table_count, "table")}.
              </span>
            </Notice>
            {[
              ...survey.catalog.notes,
              ...survey.failures.slice(0, 5).map(({ scope, error }) => `${scope}: ${error}`),
            ].map((note) => (
              <Notice tone="warn">{sentence(note)}</Notice>
            ))}
            {!globsOf(draft).length && <Scope draft={draft} change={change} survey={survey} />}
          </>
        )}
        <div class="buttons">
          <Button submit kind={survey ? undefined : "primary"} busy={test.busy}>
            Test the connection
          </Button>
          <Button kind={survey && "primary"} disabled={!onNext} onClick={onNext}>
            Next
          </Button>
        </div>
      </Form>
    </Card>
  );
}
