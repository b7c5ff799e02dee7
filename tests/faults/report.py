"""The figures of a fault run, as the Markdown that docs/reference/fault-run.md shows under "Results"."""

from collections import Counter

from faults import judge, totals


def results(evidence, groups, landed, found, seconds):
    parts = [
        _verdicts(evidence, landed, found),
        _groups(groups, found),
        _ledgers(evidence),
        _ends(evidence, seconds),
    ]
    return "\n\n".join("\n".join(lines) for lines in parts)


def _verdicts(evidence, landed, found):
    def noted(event):
        return f"{sum(len(seen.noted(event)) for seen in evidence):,}"

    count = {check: len(findings) for check, findings in found.items()}
    outside = sum(map(judge.is_outside_guarantee, evidence))
    calm = sum(seen.order.in_calm for seen in evidence)
    rows = {
        "Runs billed past a budget of tokens, dollars or calls": count["billed_past_budget"],
        "Runs charged less than their bill": count["undercharged"],
        "Acknowledged checkpoints lost": f"{count['checkpoint_lost']} of {noted('acknowledged')}",
        "Two live pods, or a start that ran twice": f"{count['two_live_pods']}, in {noted('began')} pods",
        "Runs stuck": count["stuck"],
        "Runs that ended silently": count["silently_ended"],
        "False successes": f"{count['false_success']}, with {noted('swallowed')} last calls swallowed",
        "Successes after a failure that no live gateway saw (outside the guarantee)": outside,
        "False stops": count["false_stop"],
        "Harm from bad neighbours": f"{count['harmed_in_calm']}, in the {calm} runs before the storm",
        "Sound requests refused for good": count["wrongly_refused"],
    }
    yield f"| Over {len(evidence)} runs and {len(landed)} faults | Found |\n|---|---|"
    yield from (f"| {name} | {figure} |" for name, figure in rows.items())


def _groups(groups, found):
    count = {check: len(findings) for check, findings in found.items()}
    rows = {
        "Billed past a total, or past an item's or a child's ceiling": count["billed_past_a_total"],
        "Totals charged less than their bill": count["total_undercharged"],
        "Items or children that ran twice": count["ran_twice"],
        "More items at once than allowed": count["too_many_at_once"],
        "Stuck, or with a booking left open": count["group_stuck"] + count["quota_leaked"],
        "False successes or false stops": count["group_ended_wrongly"],
        "Alerts missing, or raised for an item or a child": count["group_alerted_wrongly"],
    }
    batches = [seen for seen in groups if seen.is_batch]
    items = sum(len(seen.group.items) for seen in batches)
    children = sum("." in name for seen in groups for name in seen.diaries)
    yield f"| Beside them, over {len(batches)} batches with {items} items, and {children} children | Found |"
    yield "|---|---|"
    yield from (f"| {name} | {figure} |" for name, figure in rows.items())


def _ledgers(evidence):
    charges = [each for seen in evidence for each in seen.charges]
    lost = sum(bool(each.lost_hold) for each in charges)
    rows = {
        f"All {len(charges):,} billed calls": totals.whole,
        f"Apart from the {lost:,} whose answers were lost": totals.apart_from_lost,
    }
    yield "| Ledgers against bills | Tokens | Dollars |\n|---|---|---|"
    for name, total in rows.items():
        tokens, money = total(evidence, "tokens"), total(evidence, "picoUSD")
        yield (
            f"| {name} | {tokens.ratio:.2f} times: {tokens.charged:,} for {tokens.billed:,} "
            f"| {money.ratio:.2f} times: ${money.charged / 10**12:.2f} for ${money.billed / 10**12:.2f} |"
        )


def _ends(evidence, seconds):
    reasons = Counter(seen.run["status"]["reason"] for seen in evidence)
    ends = ", ".join(f"{count} `{reason}`" for reason, count in reasons.most_common())
    extended = sum(bool(seen.order.raises) for seen in evidence)
    yield f"How the runs ended: {ends}."
    yield f"Extended on the way: {extended}. The whole took {seconds:.0f} s."
