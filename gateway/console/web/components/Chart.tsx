import { useState } from "preact/hooks";
import { formatNumber, formatLocalIsoTime } from "../lib/format";
import { navigateTo } from "../lib/route";
import type { Overview, Traffic } from "../lib/types";

type Series = [key: Exclude<keyof Traffic, "at">, label: string];

interface ChartProps {
  overview: Overview;
  series: Series[];
  /** Returns the URL that lists the conversations of the bar from `since` to `until`. */
  getListUrl: (since: string, until: string) => string;
}

/** Rounds `maxValue` up to 2, 4, 6, 8 or 10 times a power of ten, so that the axis midpoint is an integer. */
function getAxisMaximum(maxValue: number): number {
  const unit = 10 ** Math.floor(Math.log10(Math.max(maxValue, 1)));
  return ([2, 4, 6, 8].find((factor) => factor * unit >= maxValue) ?? 10) * unit;
}

/** A stacked bar chart. The pointer or the arrow keys select a bar; a click or Enter lists its conversations. */
export function Chart({ overview, series, getListUrl }: ChartProps) {
  const { traffic, stepSeconds } = overview;
  const [selectedIndex, setSelectedIndex] = useState<number>();
  const getStackHeight = (bar: Traffic, layers: Series[]) => layers.reduce((sum, [key]) => sum + bar[key], 0);
  const axisMaximum = getAxisMaximum(Math.max(...traffic.map((bar) => getStackHeight(bar, series))));
  const formatBarTime = (bar?: Traffic) =>
    formatLocalIsoTime(bar?.at ?? "")
      .replace("T", " ")
      .slice(stepSeconds > 3600 ? 5 : 11, 16);
  const selectedBar = selectedIndex === undefined ? undefined : traffic[selectedIndex];
  const openConversationList = ({ at }: Traffic) =>
    navigateTo(getListUrl(at, new Date(Date.parse(at) + stepSeconds * 1000).toISOString()));
  const onKeyDown = ({ key }: KeyboardEvent) => {
    const indexDelta = { ArrowLeft: -1, ArrowRight: 1 }[key];
    if (indexDelta)
      setSelectedIndex(
        Math.max(0, Math.min(traffic.length - 1, (selectedIndex ?? traffic.length - indexDelta) + indexDelta)),
      );
    if (key === "Enter" && selectedBar) openConversationList(selectedBar);
  };
  return (
    <figure class="chart">
      <figcaption aria-live="polite">
        {series.map(([key, name]) => (
          <span class={`key ${key}`}>
            {name}{" "}
            <b>{formatNumber((selectedBar ? [selectedBar] : traffic).reduce((sum, bar) => sum + bar[key], 0))}</b>
          </span>
        ))}
        {selectedBar && <span class="muted">from {formatBarTime(selectedBar)}</span>}
      </figcaption>
      <div class="scale" aria-hidden="true">
        {[axisMaximum, axisMaximum / 2, 0].map((value) => (
          <span>{formatNumber(value)}</span>
        ))}
      </div>
      <div
        class="plot"
        role="group"
        aria-label="Chart; the arrow keys read its bars"
        tabIndex={0}
        onKeyDown={onKeyDown}
        onBlur={() => setSelectedIndex(undefined)}
        onPointerLeave={() => setSelectedIndex(undefined)}
      >
        <svg viewBox={`0 0 ${traffic.length} 100`} preserveAspectRatio="none" aria-hidden="true">
          {[0, 50, 100].map((y) => (
            <line x2={traffic.length} y1={y} y2={y} />
          ))}
          {traffic.map((bar, index) => (
            <g onPointerEnter={() => setSelectedIndex(index)} onClick={() => openConversationList(bar)}>
              <rect class={index === selectedIndex ? "slot chosen" : "slot"} x={index} width={1} height={100} />
              {series.map(([key], layer) => (
                <rect
                  class={key}
                  x={index + 0.15}
                  width={0.7}
                  height={(bar[key] / axisMaximum) * 100}
                  y={100 - (getStackHeight(bar, series.slice(0, layer + 1)) / axisMaximum) * 100}
                />
              ))}
            </g>
          ))}
        </svg>
      </div>
      <div class="times" aria-hidden="true">
        <span>{formatBarTime(traffic[0])}</span>
        <span>{formatBarTime(traffic[traffic.length >> 1])}</span>
        <span>now</span>
      </div>
    </figure>
  );
}
