/** Colours are names of CSS variables, without the dashes, so that charts follow the theme. */
import { useEffect, useRef, useState } from "preact/hooks";
import uPlot from "uplot";
import { dateTime, sum } from "../lib/format";
import { useTheme } from "../lib/theme";

export interface Series {
  label: string;
  color: string;
  values: (number | null)[];
  /** Estimates are dashed lines, and never bars, so that they cannot pass for measurements. */
  style?: "line" | "steps" | "bars" | "marks" | "estimate";
}

interface ChartProps {
  label: string;
  /** In milliseconds, ascending. */
  times: number[];
  series: Series[];
  format: (value: number) => string;
  /** Each point is a day in UTC. */
  daily?: boolean;
  max?: number;
}

const HEIGHT = 160;
const MOST_POINTS = 31;
const DAY_S = 86400;
const TIME_STEPS_S = [300, 900, 1800, 3600, 3 * 3600, 6 * 3600, DAY_S / 2];
const DAY_STEPS_S = [1, 2, 4, 7, 14, 30, 61, 122, 365].map((n) => n * DAY_S);
const WHOLE_STEPS = Array.from({ length: 16 }, (_, n) => [1, 2, 5].map((m) => m * 10 ** n)).flat();

const day = (ms: number, daily?: boolean) =>
  new Date(ms).toLocaleDateString(undefined, {
    month: "short",
    day: "numeric",
    timeZone: daily ? "UTC" : undefined,
  });

function tickLabel(seconds: number, step: number, daily?: boolean): string {
  const at = new Date(seconds * 1000);
  return step >= DAY_S || (!at.getHours() && !at.getMinutes())
    ? day(+at, daily)
    : at.toLocaleTimeString(undefined, { timeStyle: "short" });
}

function plotOptions({ series, format, daily, max }: ChartProps, width: number): uPlot.Options {
  const style = getComputedStyle(document.body);
  const color = (name: string) => style.getPropertyValue(`--${name}`);
  const axis = { stroke: color("muted"), font: `11px ${style.fontFamily}`, ticks: { show: false } };
  const margin = (from: number, to: number) =>
    daily ? DAY_S / 2 : Math.max((to - from) / 50, 600);
  const whole = series.every(({ values }) => values.every((value) => Number.isInteger(value ?? 0)));
  return {
    width,
    height: HEIGHT,
    padding: [8, 16, 0, 0],
    legend: { show: false },
    cursor: { y: false, drag: { x: false, y: false } },
    scales: {
      x: { time: !daily, range: (_, from, to) => [from - margin(from, to), to + margin(from, to)] },
      y: { range: (_, low, high) => [Math.min(low, 0), max ?? (high * 1.1 || 1)] },
    },
    axes: [
      {
        ...axis,
        grid: { show: false },
        space: 70,
        size: 24,
        incrs: daily ? DAY_STEPS_S : [...TIME_STEPS_S, ...DAY_STEPS_S],
        values: (_, ticks, _axis, _space, step) =>
          ticks.map((tick) => tickLabel(tick, step, daily)),
      },
      {
        ...axis,
        grid: { stroke: color("line"), width: 1 },
        size: 58,
        space: 28,
        ...(whole ? { incrs: WHOLE_STEPS } : {}),
        values: (_, ticks) => ticks.map(format),
      },
    ],
    series: [
      {},
      ...series.map((one): uPlot.Series => {
        const stroke = color(one.color);
        if (one.style === "bars")
          return {
            fill: stroke,
            width: 0,
            points: { show: false },
            paths: uPlot.paths.bars?.({ size: [0.7, 28] }),
          };
        if (one.style === "marks")
          return { stroke, paths: () => null, points: { show: true, size: 8, fill: stroke } };
        return {
          stroke,
          width: 1.75,
          spanGaps: true,
          dash: one.style === "estimate" ? [5, 4] : undefined,
          paths: one.style === "steps" ? uPlot.paths.stepped?.({ align: 1 }) : undefined,
          points: {
            show: one.values.length <= MOST_POINTS,
            size: 5,
            fill: one.style === "estimate" ? color("surface") : stroke,
          },
        };
      }),
    ],
  };
}

export function TimeChart(props: ChartProps) {
  const { label, times, series, format, daily } = props;
  const box = useRef<HTMLDivElement>(null);
  const latest = useRef(props);
  latest.current = props;
  const [pointed, setPointed] = useState<number | null>(null);
  const theme = useTheme();
  const content = JSON.stringify([times, series]);

  useEffect(() => {
    const element = box.current;
    if (!element) return;
    const now = latest.current;
    const options = plotOptions(now, element.clientWidth);
    options.hooks = { setCursor: [(plot) => setPointed(plot.cursor.idx ?? null)] };
    const plot = new uPlot(
      options,
      [now.times.map((ms) => ms / 1000), ...now.series.map((one) => one.values)],
      element,
    );
    const sizes = new ResizeObserver(() =>
      plot.setSize({ width: element.clientWidth, height: HEIGHT }),
    );
    sizes.observe(element);
    return () => {
      sizes.disconnect();
      plot.destroy();
    };
  }, [content, theme]);

  const latestKnown = times.findLastIndex((_, n) => series.some(({ values }) => values[n] != null));
  const index = pointed ?? latestKnown;
  const time = times[index];
  const step = (event: KeyboardEvent) => {
    const by = event.key === "ArrowLeft" ? -1 : event.key === "ArrowRight" ? 1 : 0;
    if (by) setPointed(Math.min(Math.max(index + by, 0), times.length - 1));
  };
  return (
    <figure class="chart">
      <div
        ref={box}
        role="img"
        aria-label={`${label}. Arrow keys step through the values.`}
        tabIndex={0}
        onKeyDown={step}
      />
      <figcaption class="legend" aria-live={pointed === null ? undefined : "polite"}>
        {time !== undefined && (
          <span class="muted">{daily ? day(time, daily) : dateTime(time)}</span>
        )}
        {series.map((one) => {
          const value = one.values[index];
          return (
            <span key={one.label}>
              <Swatch color={one.color} dashed={one.style === "estimate"} />
              {one.label} {one.style !== "marks" && <b>{value == null ? "–" : format(value)}</b>}
            </span>
          );
        })}
      </figcaption>
    </figure>
  );
}

export function Swatch({ color, dashed }: { color: string; dashed?: boolean }) {
  return <i class={dashed ? "swatch dashed" : "swatch"} style={{ color: `var(--${color})` }} />;
}

export interface Part {
  label: string;
  value: number;
  color: string;
  note?: string;
}

/** A whole and its parts, as one bar with a key below it. */
export function SplitBar({ parts, format }: { parts: Part[]; format: (value: number) => string }) {
  const total = sum(parts, (part) => part.value);
  return (
    <>
      <div class="split" aria-hidden="true">
        {parts
          .filter((part) => part.value > 0)
          .map((part) => (
            <span
              key={part.label}
              title={part.label}
              style={{ flexGrow: (100 * part.value) / total, background: `var(--${part.color})` }}
            />
          ))}
      </div>
      <ul class="key">
        {parts.map(({ label, note, value, color }) => (
          <li key={label}>
            <span>
              <Swatch color={color} />
              {label} <small class="muted">{note}</small>
            </span>
            {format(value)}
          </li>
        ))}
      </ul>
    </>
  );
}

export function Histogram({ bars, format }: { bars: Part[]; format: (value: number) => string }) {
  const most = Math.max(...bars.map((bar) => bar.value), 1);
  return (
    <ol class="histogram">
      {bars.map((bar) => (
        <li key={bar.label} title={bar.note}>
          <b>{bar.value ? format(bar.value) : ""}</b>
          <span
            style={{
              height: `${(104 * bar.value) / most}px`,
              background: `var(--${bar.value ? bar.color : "line"})`,
            }}
          />
          <small class="muted">{bar.label}</small>
        </li>
      ))}
    </ol>
  );
}
