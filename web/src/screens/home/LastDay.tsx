import { withQuery } from "../../api/client";
import { useApi } from "../../api/hooks";
import type { RunList } from "../../api/work";
import { count, plural, words } from "../../lib/format";
import { runUrl } from "../../lib/router";
import { hoursAgo } from "../../parts/filters";
import { effectOf } from "../../parts/Receipt";
import { Card } from "../../ui/layout";
import { toneOf, When } from "../../ui/marks";
import { Empty, Load } from "../../ui/states";

const HOURS = 24;

/** The last day's receipts, and the address of their full list. */
export function useLastDay(lakehouse: string | undefined, status?: string, limit = 1) {
  const loaded = useApi<RunList>("/runs", { lakehouse, status, limit, since: hoursAgo(HOURS) });
  const href = withQuery("/runs", { lakehouse, status, hours: HOURS });
  return { loaded, href, total: loaded.data?.total ?? 0 };
}

function Outcome({ status, lakehouse }: { status: string; lakehouse?: string }) {
  const { total, href } = useLastDay(lakehouse, status);
  if (!total) return null;
  return (
    <a class={`status ${toneOf(status)}`} href={href}>
      {count(total)} {status}
    </a>
  );
}

export function LastDay({ lakehouse }: { lakehouse?: string }) {
  const { loaded, href, total } = useLastDay(lakehouse, undefined, 8);
  return (
    <Card
      title="Last 24 hours"
      actions={
        <>
          {["done", "deferred", "failed"].map((status) => (
            <Outcome status={status} lakehouse={lakehouse} />
          ))}
          {total ? <a href={href}>All {plural(total, "run")}</a> : <a href="/runs">Earlier runs</a>}
        </>
      }
      flush
    >
      <Load from={loaded}>
        {({ runs }) =>
          runs.length ? (
            <ul class="list feed">
              {runs.map((run) => (
                <li key={run.run}>
                  <span class={`status ${toneOf(run.status)}`}>
                    <span class="unseen">{run.status}</span>
                  </span>
                  <a class="grow" href={runUrl(run.run ?? "")}>
                    {words(run.operation)} on <span class="name">{run.table}</span>{" "}
                    <small class="muted">{effectOf(run)}</small>
                  </a>
                  <small class="muted">
                    <When at={run.started_at} />
                  </small>
                </li>
              ))}
            </ul>
          ) : (
            <Empty title="Nothing ran">
              Each <a href="/tables">table</a> says why, and when it next will.
            </Empty>
          )
        }
      </Load>
    </Card>
  );
}
