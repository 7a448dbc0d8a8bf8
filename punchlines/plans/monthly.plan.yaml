# On the first of each month, sums up the sales of the month before. Its dates are in the past, so
# it catches up at once and ends:
#
#   punchline plan start --plan monthly.plan.yaml --template monthly_sales.yaml --checkpoint state
name: monthly_sales
model:
  folder: out
  dates:
    from: { offset: -P1M, format: yyyy-MM-dd }
    to: { format: yyyy-MM-dd }
    month: { offset: -P1M, format: yyyy-MM }
settings:
  cron: 0 0 1 * *
  timezone: Europe/Paris
  start: 2024-02-01
  stop: 2024-04-01
  delay: PT10m
