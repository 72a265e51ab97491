import type { Storage } from "../api/lake";
import { bytes } from "../lib/format";
import { SplitBar } from "../ui/charts";

export const freeable = (storage: Storage) => storage.expirable_bytes + storage.orphaned_bytes;

export function StorageSplit({ of }: { of: Storage }) {
  const parts = [
    { label: "Live", note: "measured", value: of.live_bytes, color: "teal" },
    { label: "Kept for time travel", value: of.retained_bytes, color: "slate" },
    { label: "Metadata", value: of.metadata_bytes, color: "violet" },
    { label: "Expirable", note: "freeable", value: of.expirable_bytes, color: "amber" },
    { label: "Orphaned", note: "freeable", value: of.orphaned_bytes, color: "orange" },
  ];
  return <SplitBar parts={parts} format={bytes} />;
}
