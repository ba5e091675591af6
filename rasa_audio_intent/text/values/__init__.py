"""Value formats: reading numbers, codes, amounts, times, dates and email addresses in a transcript."""
