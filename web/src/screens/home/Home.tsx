import { withQuery } from "../../api/client";
import { LIVE_MS, useApi } from "../../api/hooks";
import type { Lakehouse, Overview } from "../../api/lake";
import { bytes, count, money, percent, sum } from "../../lib/format";
import { useParams } from "../../lib/router";
import { EventFeed } from "../../parts/Events";
import { DaysFilter, LakehouseFilter, useDays, useLakehouses } from "../../parts/filters";
import { freeable, StorageSplit } from "../../parts/StorageSplit";
import { LinkButton } from "../../ui/form";
import { Card, Page, Stat } from "../../ui/layout";
import { Grade, GRADES } from "../../ui/marks";
import { Empty, Load } from "../../ui/states";
import { Attention } from "./Attention";
import { LastDay } from "./LastDay";
import { Trends } from "./Trends";

function Welcome() {
  return (
    <Card>
      <Empty
        title="Connect your first lakehouse"
        action={
          <LinkButton kind="primary" needs="admin" href="/settings/lakehouses/new">
            Connect a lakehouse
          </LinkButton>
        }
      >
        Sinter grades its tables from their metadata. It changes nothing until you assign a policy.
      </Empty>
    </Card>
  );
}

function Grades({ grades, lakehouse }: { grades: Overview["grades"]; lakehouse?: string }) {
  const most = Math.max(...Object.values(grades), 1);
  return (
    <ul class="grades">
      {GRADES.map((grade) => (
        <li key={grade}>
          <a class={`grade-${grade}`} href={withQuery("/tables", { grade, lakehouse })}>
            <Grade of={grade} />
            <span class="meter">
              <span style={{ width: `${(100 * (grades[grade] ?? 0)) / most}%` }} />
            </span>
            {count(grades[grade] ?? 0)}
          </a>
        </li>
      ))}
    </ul>
  );
}

function Dashboard({
  overview,
  lakehouses,
  lakehouse,
}: {
  overview: Overview;
  lakehouses: Lakehouse[];
  lakehouse?: string;
}) {
  const { tables, statuses, storage, cost, run_days } = overview;
  const days = useDays();
  return (
    <>
      <div class="stats">
        <Stat
          label="Healthy tables"
          value={`${count(statuses.healthy)} of ${count(tables)}`}
          note={
            tables
              ? `${count(statuses.critical)} critical, ${count(statuses.warning)} with warnings`
              : "Waiting for the first scan"
          }
        />
        <Stat
          label="Stored"
          value={bytes(storage.total_bytes)}
          note={`${bytes(storage.live_bytes)} live`}
        />
        <Stat
          label="Freeable"
          value={bytes(freeable(storage))}
          note={`${percent((100 * freeable(storage)) / (storage.total_bytes || 1))} of it, estimated`}
        />
        <Stat label="Monthly cost" value={money(cost.monthly, cost.currency)} note="Estimated" />
        <Stat
          label="Files merged away"
          value={count(sum(run_days, (day) => day.fewer_files))}
          note={`Measured, in ${days} days`}
        />
      </div>
      <div class="columns overview">
        <Attention overview={overview} lakehouses={lakehouses} lakehouse={lakehouse} />
        <Card title="Grades">
          <Grades grades={overview.grades} lakehouse={lakehouse} />
        </Card>
        <Card title="Storage">
          <StorageSplit of={storage} />
        </Card>
      </div>
      <Trends overview={overview} />
      <div class="columns lead">
        <LastDay lakehouse={lakehouse} />
        <Card title="Live events" actions={<a href="/runs/events">All events</a>} flush>
          <EventFeed query={{ lakehouse, limit: 8 }} brief />
        </Card>
      </div>
    </>
  );
}

export function Home() {
  const [{ lakehouse }] = useParams();
  const connected = useLakehouses();
  const scanning = connected.data?.lakehouses.some((one) => one.status === "connecting");
  const overview = useApi<Overview>(
    "/overview",
    { lakehouse, days: useDays() },
    scanning ? LIVE_MS : undefined,
  );
  return (
    <Page
      title="Home"
      actions={
        <>
          <LakehouseFilter />
          <DaysFilter />
        </>
      }
    >
      <Load from={connected}>
        {({ lakehouses }) =>
          lakehouses.length ? (
            <Load from={overview}>
              {(data) => (
                <Dashboard overview={data} lakehouses={lakehouses} lakehouse={lakehouse} />
              )}
            </Load>
          ) : (
            <Welcome />
          )
        }
      </Load>
    </Page>
  );
}
