/** What will not mend itself. */
import type { ComponentChildren as Children } from "preact";
import { withQuery } from "../../api/client";
import { useApi } from "../../api/hooks";
import type { Lakehouse, Overview } from "../../api/lake";
import type { ApprovalList } from "../../api/work";
import { plural, sentence, words } from "../../lib/format";
import { Decide } from "../../parts/Approval";
import { Proposal, useProposals } from "../../parts/Proposal";
import { Card } from "../../ui/layout";
import { Grade, TableLink, type Tone } from "../../ui/marks";
import { Empty, Load } from "../../ui/states";
import { useLastDay } from "./LastDay";

const SHOWN_APPROVALS = 3;

function Item({
  tone,
  href,
  action,
  children,
}: {
  tone: Tone;
  href: string;
  action: string;
  children: Children;
}) {
  return (
    <li>
      <span class={`status ${tone}`} />
      <span class="grow">{children}</span>
      <a class="button small" href={href}>
        {action}
      </a>
    </li>
  );
}

interface Props {
  overview: Overview;
  lakehouses: Lakehouse[];
  lakehouse?: string;
}

export function Attention({ overview, lakehouses, lakehouse }: Props) {
  const pending = useApi<ApprovalList>("/approvals", { lakehouse, limit: SHOWN_APPROVALS });
  const proposals = useProposals(SHOWN_APPROVALS, lakehouse).data ?? { tasks: [], total: 0 };
  const hasPolicies = useApi<{ source: string }>("/policies", {}, 0).data?.source !== "none";
  const failed = useLastDay(lakehouse, "failed");
  const { statuses, plan_statuses } = overview;
  const tables = (query: object) => withQuery("/tables", { lakehouse, ...query });
  const counted: [number | undefined, string, string, Tone, string, string][] = [
    [
      proposals.total - proposals.tasks.length,
      "more proposal",
      "to decide",
      "warn",
      "/runs/approvals",
      "Review",
    ],
    [failed.total, "run", "failed in the last 24 hours", "bad", failed.href, "See why"],
    [
      statuses.failed,
      "table",
      "could not be scanned",
      "bad",
      tables({ status: "failed" }),
      "See why",
    ],
    [
      plan_statuses.observed,
      "table",
      "with work due, but only observed",
      "warn",
      hasPolicies ? tables({ plan_status: "observed" }) : "/policies",
      hasPolicies ? "See which" : "Assign a policy",
    ],
    [
      plan_statuses["over-budget"],
      "table",
      "over the budget",
      "warn",
      tables({ plan_status: "over-budget" }),
      "See which",
    ],
    [plan_statuses.held, "table", "on hold", "plain", "/runs/holds", "See holds"],
  ];
  const unreachable = lakehouses
    .filter((one) => one.enabled && one.error)
    .map((one) => (
      <Item tone="bad" href="/settings" action="Open">
        <b>{one.name}</b> is {one.status}: {one.error}
      </Item>
    ));
  const items = (failures: boolean) =>
    counted
      .filter(([n, , , tone]) => n && (tone === "bad") === failures)
      .map(([n = 0, noun, text, tone, href, action]) => (
        <Item tone={tone} href={href} action={action}>
          <b>{plural(n, noun)}</b> {text}
        </Item>
      ));
  const urgent = [...unreachable, ...items(true)];
  const others = [
    ...proposals.tasks.map((task) => <Proposal key={task.id} task={task} />),
    ...items(false),
  ];
  return (
    <Card title="Needs a person" flush>
      <Load from={pending}>
        {({ approvals, total }) =>
          !total && !urgent.length && !others.length ? (
            <Empty title="Nothing needs you">
              Plans to approve, failures and holds appear here.
            </Empty>
          ) : (
            <ul class="list">
              {urgent}
              {approvals.map((approval) => (
                <li key={approval.id}>
                  {approval.grade && <Grade of={approval.grade} />}
                  <div class="grow">
                    <TableLink to={approval} /> awaits approval
                    <br />
                    <small class="muted">
                      {sentence(
                        [
                          ...new Set(
                            approval.steps.map((step) => words(step.operation).toLowerCase()),
                          ),
                        ].join(", "),
                      )}
                    </small>
                  </div>
                  <Decide {...approval} />
                </li>
              ))}
              {total > SHOWN_APPROVALS && (
                <Item tone="warn" href="/runs/approvals" action="Review">
                  <b>{plural(total - SHOWN_APPROVALS, "more plan")}</b> to approve
                </Item>
              )}
              {others}
            </ul>
          )
        }
      </Load>
    </Card>
  );
}
