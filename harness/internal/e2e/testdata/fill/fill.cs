// This waits unless FILL is set, and then fills its heap.
if (System.Environment.GetEnvironmentVariable("FILL") == null)
{
    System.Threading.Thread.Sleep(60000);
}
var kept = new System.Collections.Generic.List<byte[]>();
try
{
    while (true)
    {
        kept.Add(new byte[16 << 10]);
        System.Array.Fill(kept[^1], (byte)1);
    }
}
catch (System.OutOfMemoryException)
{
    kept.Clear();
    System.Console.WriteLine("filled");
}
