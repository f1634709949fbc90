"""The made-up shop of docs/tutorial.md. Each command prints a CSV file.

python shop.py log               the offers of the past, and what each customer then spent
python shop.py customers WEEK    the customers who are due an offer in that week
python shop.py sales SEND.csv    what the customers of a send list spent
"""

import csv
import sys

from app.cli.demo import campaign


def sales(send_list):
    with open(send_list, newline="", encoding="utf-8") as file:
        return [
            {
                "event_id": row["event_id"],
                "reward": campaign.spend(campaign.customer(row["customer_id"]), row["action"]),
            }
            for row in csv.DictReader(file)
        ]


match sys.argv[1:]:
    case ["log"]:
        rows = campaign.past_log()
    case ["customers", week] if week.isdecimal() and int(week) > 0:
        rows = [customer._asdict() for customer in campaign.customers_of(int(week))]
    case ["sales", send_list]:
        rows = sales(send_list)
    case _:
        sys.exit(__doc__)

writer = csv.DictWriter(sys.stdout, list(rows[0]), lineterminator="\n")
writer.writeheader()
writer.writerows(rows)
