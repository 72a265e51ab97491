/** The fields of a lakehouse's connection, and how they turn into its properties. */
import { ask } from "../../api/client";
import type { Lakehouse } from "../../api/lake";

/** Null is a value that the server holds and does not show. */
export type Properties = Record<string, string | null>;

export interface Field {
  key: string;
  label: string;
  placeholder?: string;
  hint?: string;
  secret?: boolean;
  required?: boolean;
}

interface Kind {
  label: string;
  fields: Field[];
}

const uri = (placeholder: string, hint?: string): Field => ({
  key: "uri",
  label: "URI",
  placeholder,
  hint,
  required: true,
});
const secret = (key: string, label: string, hint?: string) => ({ key, label, hint, secret: true });

export const CATALOGS: Record<string, Kind> = {
  rest: {
    label: "Iceberg REST",
    fields: [
      uri("https://catalog.example.com", "Such as Polaris, Nessie or Lakekeeper. Without /v1."),
      { key: "warehouse", label: "Warehouse" },
      secret("credential", "OAuth2 credential", "CLIENT_ID:CLIENT_SECRET"),
      secret("token", "Bearer token", "In place of a credential"),
    ],
  },
  glue: {
    label: "AWS Glue",
    fields: [
      { key: "glue.region", label: "Region", placeholder: "The server's" },
      { key: "glue.id", label: "Catalog id", hint: "Only for another account's catalog" },
      { key: "glue.access-key-id", label: "Access key id", placeholder: "The server's own" },
      secret("glue.secret-access-key", "Secret access key"),
    ],
  },
  hive: { label: "Hive Metastore", fields: [uri("thrift://metastore.example.com:9083")] },
  sql: {
    label: "SQL (JDBC)",
    fields: [uri("postgresql://user@db.example.com/iceberg", "Or sqlite:////path/to/catalog.db")],
  },
};

const S3_PLACE = [
  { key: "s3.region", label: "S3 region", placeholder: "The server's" },
  { key: "s3.endpoint", label: "S3 endpoint", placeholder: "AWS" },
];

export const STORAGE: Record<string, Kind> = {
  own: { label: "From the catalog, or the server's own", fields: S3_PLACE },
  keys: {
    label: "S3 access keys",
    fields: [
      { key: "s3.access-key-id", label: "Access key id", required: true },
      { ...secret("s3.secret-access-key", "Secret access key"), required: true },
      ...S3_PLACE,
    ],
  },
  role: {
    label: "An IAM role to assume",
    fields: [{ key: "s3.role-arn", label: "Role ARN", required: true }, ...S3_PLACE],
  },
  gcs: {
    label: "A Google Cloud Storage token",
    fields: [{ ...secret("gcs.oauth2.token", "OAuth2 token"), required: true }],
  },
  azure: {
    label: "An Azure account key",
    fields: [
      { key: "adls.account-name", label: "Account name" },
      { ...secret("adls.account-key", "Account key"), required: true },
    ],
  },
};

export interface Draft {
  name: string;
  type: string;
  /** A SQL catalog's name in its database. */
  catalog: string;
  catalogValues: Properties;
  /** KEY=VALUE lines, for properties that have no field. */
  others: string;
  storage: string;
  storageValues: Properties;
  /** A glob on each line. If there are any, they are the scope. */
  globs: string;
  /** The globs of the chosen namespaces. Null is all, later ones too. */
  picked: string[] | null;
}

const HIDDEN = "(stored)";

const linesOf = (text: string) =>
  text
    .split("\n")
    .map((line) => line.trim())
    .filter(Boolean);

export function parseLines(text: string): Properties {
  return Object.fromEntries(
    linesOf(text).map((line, index) => {
      const [, key, value] = /^([^=]+?)\s*=\s*(.*)$/.exec(line) ?? [];
      if (!key) throw new Error(`Write line ${index + 1} as KEY=VALUE.`);
      return [key, value === HIDDEN ? null : (value ?? "")];
    }),
  );
}

/** Only the fields on show count, so that a value left under another choice is not sent. */
const valuesOf = (kind: Kind | undefined, values: Properties): Properties =>
  Object.fromEntries(
    Object.entries(values).filter(
      ([key, value]) => value !== "" && kind?.fields.some((field) => field.key === key),
    ),
  );

export function draftOf(lakehouse?: Lakehouse): Draft {
  const { name = "", catalog, properties = {}, scope = [] } = lakehouse ?? {};
  const type = lakehouse?.type ?? "rest";
  const storage =
    Object.entries(STORAGE).find(([, { fields }]) =>
      fields.some(({ key, required }) => required && key in properties),
    )?.[0] ?? "own";
  const catalogValues = valuesOf(CATALOGS[type], properties);
  const storageValues = valuesOf(STORAGE[storage], properties);
  const others = Object.entries(properties)
    .filter(([key]) => key !== "type" && !(key in catalogValues) && !(key in storageValues))
    .map(([key, value]) => `${key}=${value ?? HIDDEN}`)
    .join("\n");
  const byNamespace = scope.every((glob) => /^\w+\.\*$/.test(glob));
  return {
    ...{ name, type, catalog: catalog ?? "", catalogValues, others, storage, storageValues },
    globs: byNamespace ? "" : scope.join("\n"),
    picked: byNamespace && scope.length ? scope : null,
  };
}

export const globsOf = (draft: Draft) => linesOf(draft.globs);

export const scopeOf = (draft: Draft) =>
  globsOf(draft).length ? globsOf(draft) : (draft.picked ?? []);

/** What the API takes. Throws if `others` cannot be read. */
export const connectionOf = (draft: Draft) => ({
  name: draft.name.trim(),
  catalog: (draft.type === "sql" && draft.catalog.trim()) || undefined,
  properties: {
    type: draft.type,
    ...valuesOf(CATALOGS[draft.type], draft.catalogValues),
    ...valuesOf(STORAGE[draft.storage], draft.storageValues),
    ...parseLines(draft.others),
  } as Properties,
});

/** A test stands only for the values that it was made with. */
export const catalogKey = ({ name, type, catalog, catalogValues, others, globs }: Draft) =>
  JSON.stringify([name, type, catalog, catalogValues, others, globs]);
export const storageKey = (draft: Draft) => JSON.stringify(draft);

export interface Bucket {
  bucket: string;
  table_count: number;
  access: string;
  error?: string;
}

export interface Survey {
  connected: boolean;
  error?: string;
  catalog: { name: string; type: string; endpoint: string; notes: string[] };
  table_count: number;
  namespaces: { name: string; scope: string; table_count: number }[];
  buckets: Bucket[];
  failures: { scope: string; error: string }[];
  iam_policies?: { read_only: unknown; maintenance: unknown };
}

/** Saves nothing. Throws unless the catalog answers. Without `buckets` it only lists the tables. */
export async function surveyOf(draft: Draft, scope: string[], { buckets = true } = {}) {
  const survey = await ask<Survey>("/lakehouses/test", { ...connectionOf(draft), scope, buckets });
  if (!survey.connected) throw new Error(survey.error);
  return survey;
}
