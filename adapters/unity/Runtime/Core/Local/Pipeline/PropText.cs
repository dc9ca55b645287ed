using System;
using System.Globalization;
using System.Numerics;
using System.Text.RegularExpressions;

namespace GoalieSdk.Local.Pipeline
{
    /// <summary>Converts prop values to the text and the numbers that <c>goalie_sdk.encoding</c> derives from them.</summary>
    internal static class PropText
    {
        const double MaxMagnitude = 1e15, MinFixedNotation = 1e-4;
        static readonly CultureInfo Invariant = CultureInfo.InvariantCulture;
        static readonly Regex IntegralDecimal = new(@"^(0|-?[1-9][0-9]*)\.0+\z");
        static readonly Regex Decimal = new(@"^[+-]?([0-9]+(\.[0-9]*)?|\.[0-9]+)([eE][+-]?[0-9]+)?\z");
        static readonly Regex Infinity = new(@"^[+-]?inf(inity)?\z");
        static readonly Regex DigitAndSeparator = new(@"\d(_(?=\d))?");

        /// <summary>Whether the value is a null, empty or blank string.</summary>
        public static bool IsAbsent(PropValue value) => value.Kind == PropKind.String && Trim(value.StringValue ?? "").Length == 0;

        /// <summary>Returns the canonical text of a value that is not absent: "3" for 3, 3.0 and " 3.0".</summary>
        public static string Normalize(PropValue value)
        {
            if (value.Kind == PropKind.Double) return FormatDouble(value.FloatValue);
            if (value.Kind == PropKind.Single) return FormatDouble(ParseDecimal(value.ToString())); // 0.1f is 0.1, as on the wire
            string text = Trim(value.ToString()), lowercase = text.ToLowerInvariant();
            if (lowercase is "true" or "false") return lowercase;
            return IntegralDecimal.Match(text) is { Success: true } match ? match.Groups[1].Value : text;
        }

        /// <summary>Returns a numeric prop's model input, or NaN if the value is no finite number.</summary>
        public static float ParseQuantity(PropValue value)
        {
            double number = value.Kind switch
            {
                PropKind.Integer => value.IntegerValue,
                PropKind.Single or PropKind.Double => value.FloatValue,
                _ => ParseDecimal(Trim(value.ToString())),
            };
            return double.IsInfinity(number) ? float.NaN : (float)Math.Min(Math.Max(number, -MaxMagnitude), MaxMagnitude);
        }

        /// <summary>Parses as Python's <c>float</c> does, which also accepts "inf", "1_000" and non-ASCII digits. Returns NaN on failure.</summary>
        public static double ParsePythonFloat(string text)
        {
            text = DigitAndSeparator.Replace(Trim(text), digit => char.GetNumericValue(digit.Value[0]).ToString(Invariant));
            return Infinity.IsMatch(text.ToLowerInvariant()) ? GetInfinity(text) : ParseDecimal(text);
        }

        static double ParseDecimal(string text)
        {
            if (!Decimal.IsMatch(text)) return double.NaN;
            return double.TryParse(text, NumberStyles.Float, Invariant, out double number) ? number : GetInfinity(text); // Mono fails on overflow
        }

        static double GetInfinity(string text) => text[0] == '-' ? double.NegativeInfinity : double.PositiveInfinity;

        /// <summary>Formats a whole number as an integer, and any other as Python's <c>repr</c> does.</summary>
        static string FormatDouble(double number)
        {
            if (number == Math.Floor(number)) return new BigInteger(number).ToString(Invariant);
            string text = null;
            // The "R" format does not give the shortest text on Mono. "G" uses fixed notation down to 1e-5.
            for (int digitCount = 15; digitCount <= 17; digitCount++)
            {
                text = Math.Abs(number) < MinFixedNotation
                    ? Regex.Replace(number.ToString($"e{digitCount - 1}", Invariant), @"\.?0*e-0?(?=\d\d)", "e-")
                    : number.ToString($"G{digitCount}", Invariant);
                if (ParseDecimal(text) == number) break;
            }
            return text;
        }

        static string Trim(string text)
        {
            static bool IsSpace(char c) => char.IsWhiteSpace(c) || c is >= '\x1c' and <= '\x1f'; // as Python's str.strip
            int start = 0, end = text.Length;
            while (start < end && IsSpace(text[start])) start++;
            while (start < end && IsSpace(text[end - 1])) end--;
            return text.Substring(start, end - start);
        }
    }
}
