'''Leave-one-out check of retrieval on the invented bank. It calls no model.'''

from collections import Counter

import recall


def main():
    ranks = []
    for label, rows in recall.BANK.items():
        for example in list(rows):
            rows.remove(example)
            recall.BAGS = {k: Counter(w for e in [k, *v] for w in recall.words(e)) for k, v in recall.BANK.items()}
            recall.SPREAD = Counter(w for bag in recall.BAGS.values() for w in bag)
            ranks.append([k for _, k, _ in recall.nearest(example)].index(label))
            rows.append(example)
    print(len(ranks), 'examples; top 1:', ranks.count(0), 'top 3:', sum(r < 3 for r in ranks))


if __name__ == '__main__':
    main()
